"""Create MLflow's SQLite database atomically, and update its paths after it is moved or copied."""

import sqlite3
from contextlib import closing
from glob import escape
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from denoisemt.tracking.settings import ARTIFACTS, sqlite_uri

FOLDER_TAG = "folder"
PREPARE_SUFFIX = " (prepare)"  # ends the name of a run that only prepared data
# The columns that hold an artifact's absolute URI. MLflow has no API that changes them.
URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def make_usable(database: Path) -> None:
    """Create the database, or update its paths. The caller holds its lock."""
    if database.exists() and database.stat().st_size:
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            _relocate(connection, database.parent)
        return
    from mlflow import MlflowClient

    # MLflow builds its tables in many transactions, and cannot continue after a failed one.
    draft = database.with_name(f".{database.name}.draft-{uuid4().hex}")
    try:
        MlflowClient(sqlite_uri(draft)).search_experiments()
        # SQLite would apply an earlier file's journal to the new file.
        database.with_name(f"{database.name}-journal").unlink(missing_ok=True)
        draft.replace(database)
    finally:
        for leftover in database.parent.glob(f".{escape(database.name)}.draft-*"):
            leftover.unlink()


def _relocate(connection: sqlite3.Connection, folder: Path) -> None:
    """Point the artifact URIs and folder tags at `folder`, where the database now lies."""
    if not connection.execute("PRAGMA table_info(experiments)").fetchall():
        return  # MLflow has not used this database yet
    new_uri = (folder / ARTIFACTS).as_uri()
    query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location GLOB ?"
    for (old_uri,) in connection.execute(query, (f"file:///*{ARTIFACTS}",)).fetchall():
        old = Path(unquote(old_uri.removeprefix("file://"))).parent
        if old == folder or not _moved_together(connection, old, folder):
            continue
        for table, column in URI_COLUMNS:
            _replace_prefix(connection, table, column, old_uri, new_uri)
        _replace_prefix(connection, "tags", "value", str(old), str(folder), f"key = '{FOLDER_TAG}'")


def _moved_together(connection: sqlite3.Connection, old: Path, folder: Path) -> bool:
    """Return whether runs came along from `old`. A database moved alone keeps its paths."""
    query = (
        "SELECT run_uuid, name, value FROM runs JOIN tags USING (run_uuid) "
        "WHERE key = ? AND instr(artifact_uri, ?) = 1"
    )
    runs = connection.execute(query, (FOLDER_TAG, (old / ARTIFACTS).as_uri())).fetchall()
    paths = [Path(ARTIFACTS, run_id) for run_id, _, _ in runs]
    paths += [Path(Path(path).name) for _, _, path in runs if Path(path).parent == old]
    nothing_to_move = bool(runs) and all(name.endswith(PREPARE_SUFFIX) for _, name, _ in runs)
    return nothing_to_move or any((folder / path).exists() for path in paths)


def _replace_prefix(
    connection: sqlite3.Connection, table: str, column: str, old: str, new: str, where: str = "1"
) -> None:
    connection.execute(
        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
        f"WHERE instr({column} || '/', :old || '/') = 1 AND {where}",
        {"old": old, "new": new},
    )
