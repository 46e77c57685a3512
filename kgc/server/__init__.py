"""The HTTP service and its page."""

from kgc.server.app import create_app
from kgc.server.listening import listen, run

__all__ = ["create_app", "listen", "run"]
