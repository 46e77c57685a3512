"""The `kgc` command. Results go to standard output, and progress to standard error."""

import io
import logging
import sys

from kgc.cli.commands import app
from kgc.errors import KgcError
from kgc.progress import console, log


class _ConsoleHandler(logging.Handler):
    """Prints above the progress bar, and takes nothing in a message for markup."""

    def emit(self, record: logging.LogRecord) -> None:
        console.out(record.getMessage(), highlight=False)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # ids survive a pipe in any locale
    log.handlers = [_ConsoleHandler()]
    log.setLevel(logging.INFO)
    try:
        app()
    except KgcError as error:
        log.error("Error: %s", error)
        sys.exit(2)
