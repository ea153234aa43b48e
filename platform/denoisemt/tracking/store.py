"""Open an MLflow store."""

import logging
import os
from typing import TYPE_CHECKING

from filelock import FileLock

from denoisemt.base.credentials import one_line
from denoisemt.base.errors import InputError
from denoisemt.tracking.database import make_usable
from denoisemt.tracking.settings import Store, sqlite_path

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Defaults for MLflow's variables. With its own, one call to a dead server blocks for four minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",  # else a model takes along files of the working directory
}


def open_client(uri: str) -> "MlflowClient":
    """Return a client. A SQLite database is first created, or told that it has moved."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
    database = sqlite_path(uri)
    if database:
        database.parent.mkdir(parents=True, exist_ok=True)
    if database and os.access(database.parent, os.W_OK):
        with FileLock(database.with_name(f".{database.name}.lock")):
            make_usable(database)
    return MlflowClient(uri)


def open_experiment(store: Store) -> tuple["MlflowClient", str]:
    """Return a client and the experiment's id, creating the experiment if it is new."""
    client, name = open_client(store.uri), store.experiment
    artifacts = store.artifacts.absolute().as_uri()
    if not client.get_experiment_by_name(name):
        try:
            client.create_experiment(name, None if is_server(store.uri) else artifacts)
        except Exception:
            if not client.get_experiment_by_name(name):  # else another launch just created it
                raise
    experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        raise InputError(
            f"the MLflow experiment {name} is deleted; restore it, or set tracking.experiment"
        )
    return client, experiment.experiment_id


def is_server(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def is_outage(error: Exception) -> bool:
    """Return whether the store was unreachable, as opposed to rejecting the request."""
    status = getattr(error, "get_http_status_code", lambda: 0)()
    return isinstance(error, OSError) or status >= 500 or "OperationalError" in repr(error)


def explain(error: object) -> str:
    """Return a store's error as one line, with the remedy where MLflow's text has none."""
    if "Invalid Host header" in str(error):
        return (
            "the server does not accept this host name. Restart it with "
            "`mlflow server --allowed-hosts HOST:PORT`, spelt as in the tracking URI"
        )
    return one_line(error or "it does not answer")
