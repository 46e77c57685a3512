"""The `kgc` command. Results go to standard output, and progress to standard error."""

import atexit
import gc
import io
import logging
import sys

from typer import Typer

from kgc.cli import asking, building, matching
from kgc.errors import KgcError
from kgc.progress import console, log

app = Typer(
    help="Find what a knowledge graph is missing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    building.demo,
    building.inspect,
    building.train,
    building.finetune,
    building.update,
    asking.complete,
    asking.score,
    asking.suggest,
    asking.evaluate,
    asking.embeddings,
    building.export,
    asking.serve,
    matching.align,
    matching.match_classes,
):
    app.command()(command)


class _ConsoleHandler(logging.Handler):
    """Prints above the progress bar, and takes nothing in a message for markup."""

    def emit(self, record: logging.LogRecord) -> None:
        console.out(record.getMessage(), highlight=False)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would report its objects as leaks
        gc.freeze()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # ids survive a pipe in any locale
    # The libraries' imports make a million objects, and searching them for garbage takes a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    log.handlers = [_ConsoleHandler()]
    log.setLevel(logging.INFO)
    try:
        app()
    except KgcError as error:
        log.error("Error: %s", error)
        sys.exit(2)
