"""The last lines of a command: what to run next, on the machine that the user is at."""

import getpass
import os
import shlex
import socket
import sys
from pathlib import Path

from denoisemt.base.storage.locations import Location, is_submitted


def say(label: str, text: str) -> None:
    print(f"{label + ':':<19}{text}", file=sys.stderr)


def fetched(label: str, folder: Location, name: str) -> str:
    """Return a folder's path for a shell. If it is on a cluster's head, say how to copy it."""
    if is_submitted() and isinstance(folder, Path):
        source, name = shlex.quote(f"{getpass.getuser()}@{_head()}:{folder}/"), shlex.quote(name)
        say(label, f"rsync -as --exclude .cache --exclude checkpoints {source} {name}")
        return name
    inside = isinstance(folder, Path) and folder.is_relative_to(Path.cwd())
    return shlex.quote(os.path.relpath(str(folder)) if inside else str(folder))


def say_how_to_serve(uri: str) -> None:
    from denoisemt.tracking.settings import DATABASE, sqlite_path

    if (database := sqlite_path(uri)) and database.name == DATABASE:
        root = fetched("Fetch the runs", database.parent, f"runs-{_head()}")
        say("Serve MLflow", f"denoisemt ui {root}")
    elif not uri.startswith("http"):
        say("Serve MLflow", f"denoisemt ui --uri {shlex.quote(uri)}")


def _head() -> str:
    return os.environ.get("RAY_ADDRESS", "").rpartition(":")[0] or socket.gethostname()
