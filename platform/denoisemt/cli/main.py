"""The `denoisemt` command."""

import io
import logging
import os
import signal
import sys

import typer

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.cli import compare, evaluate, prepare, report, score, sweep, train, translate, ui

app = typer.Typer(
    help="Train and compare translators that learn by denoising.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    train.train,
    prepare.prepare,
    translate.translate,
    evaluate.evaluate,
    score.score,
    sweep.sweep,
    report.report,
    compare.compare,
    ui.ui,
):
    app.command()(command)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # `sys.stderr` is looked up each time: a progress bar replaces it, to stay below the text.
        print(prefix + without_credentials(record.getMessage()), file=sys.stderr)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("denoisemt")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    log.propagate = False
    # A scheduler's request to stop is handled as Ctrl-C is.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="denoisemt")
    except (InputError, TrainingError) as error:
        print(f"error: {without_credentials(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}", file=sys.stderr)
        sys.exit(2 if error.filename else 1)
