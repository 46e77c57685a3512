"""Take an address, and serve on it."""

import ipaddress
import socket

import uvicorn

import kgc
from kgc.errors import InputError
from kgc.progress import log
from kgc.server.app import create_app

SECONDS_TO_FINISH = 10


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """It comes before the model is loaded, so that a refusal is quick."""
    if token and not (token.isascii() and token.isprintable()):
        raise InputError("KGC_TOKEN holds a character that cannot be sent in a header")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (token or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"other machines could reach {host}, so it needs a token: put a long random text in KGC_TOKEN, "
                "and have clients send it as `Authorization: Bearer TOKEN`"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}, port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms behind its headers
    return listener


def run(completer: kgc.Completer, listener: socket.socket, token: str | None) -> None:
    address, port, *_ = listener.getsockname()
    host = f"[{address}]" if ":" in address else address
    app = create_app(completer, token, host)
    log.info("Serving on http://%s:%d", host, port)
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=SECONDS_TO_FINISH)
    uvicorn.Server(config).run([listener])
