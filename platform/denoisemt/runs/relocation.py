"""Read the stored settings of a run or sweep whose folder has been moved or copied."""

from pathlib import Path

from denoisemt.base.run_folder import BASE_JOB_FILE, SWEEP_FILE, RunFolder
from denoisemt.base.settings.document import Document
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.locations import Location, is_url, locate, resolved, uri_of
from denoisemt.tracking.settings import sqlite_path, sqlite_uri


def relocated(document: Document, path: Location) -> Document:
    """Return the job file at `path`, with a stored run's paths changed to where the run now is."""
    folder, settings = resolved(path).parent, flatten(document.tree)
    run = RunFolder(folder)
    records = {run.config.name: run.record, BASE_JOB_FILE: folder / SWEEP_FILE}
    root, name = settings.get("run.root"), settings.get("run.name")
    is_stored = path.name in records and records[path.name].exists()
    if not (is_stored and isinstance(root, str) and (is_url(root) or Path(root).is_absolute())):
        return document
    old, new = locate(root), folder.parent
    if resolved(old / str(name)) == folder:
        return document
    changes = {"run.root": uri_of(new), "run.name": folder.name}
    if (new / SWEEP_FILE).exists():  # a trial's root is its sweep's folder
        old, new = old.parent, new.parent
    if isinstance(old, Path) and isinstance(new, Path):
        database = sqlite_path(str(settings.get("tracking.uri")))
        if database and database.is_relative_to(old):
            changes["tracking.uri"] = sqlite_uri(new / database.relative_to(old))
        for key in ("data.root", "train.init_from"):
            place = Path(str(settings.get(key)))
            if place.is_relative_to(old) and (moved := new / place.relative_to(old)).exists():
                changes[key] = str(moved)
    return document.override(changes, str(path))
