"""The entry point. It sets up logging, and turns expected errors into one line and a status."""

import atexit
import gc
import io
import logging
import os
import signal
import sys

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError, TrainingError
from denoisemt.cli.commands import app


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # Look up sys.stderr each time, because a live progress bar replaces it.
        print(prefix + without_credentials(record.getMessage()), file=sys.stderr)


def main() -> None:
    # Importing torch and MLflow makes a million lasting objects. By default, Python would spend
    # seconds searching them for garbage, during the imports and again at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("denoisemt")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Treat SIGTERM (from `ray job stop` or a scheduler) as Ctrl-C.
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
    except ModuleNotFoundError as error:  # as in the translate-only install of docs/usage.md
        advice = "Run `pip install .` in denoisemt's checkout to install the whole platform."
        print(f"error: the module {error.name} is not installed. {advice}", file=sys.stderr)
        sys.exit(2)
