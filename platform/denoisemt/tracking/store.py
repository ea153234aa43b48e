"""Opening an MLflow store."""

import logging
import os
from contextlib import nullcontext
from typing import TYPE_CHECKING

from filelock import FileLock

from denoisemt.base.errors import InputError
from denoisemt.tracking.settings import Store, sqlite_path

if TYPE_CHECKING:
    from mlflow import MlflowClient

# The user's own values win. With MLflow's, one call to a dead server blocks for four minutes.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def open_client(uri: str) -> "MlflowClient":
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
    return MlflowClient(uri)


def open_experiment(store: Store) -> tuple["MlflowClient", str]:
    """A client and the experiment's id. The store and the experiment are created if need be."""
    uri, name, artifacts = store.uri, store.experiment, store.artifacts.absolute().as_uri()
    database = sqlite_path(uri)
    served = uri.startswith(("http", "databricks"))
    if database:
        database.parent.mkdir(parents=True, exist_ok=True)
    # Processes that open a new database together race on its schema.
    with FileLock(database.with_name(f".{database.name}.lock")) if database else nullcontext():
        client = open_client(uri)
        if not client.get_experiment_by_name(name):
            try:
                client.create_experiment(name, None if served else artifacts)
            except Exception:
                if not client.get_experiment_by_name(name):  # else another launch just made it
                    raise
    experiment = client.get_experiment_by_name(name)
    if not experiment or experiment.lifecycle_stage != "active":
        raise InputError(
            f"the experiment {name} is deleted; restore it, or set tracking.experiment"
        )
    return client, experiment.experiment_id
