"""The `tracking` section of a job, and the MLflow store that it names."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.migrate import update_store_names
from denoisemt.base.settings.fields import Section, setting
from denoisemt.base.storage.locations import DEFAULT_ROOT, Location, is_url, lasting

SQLITE = "sqlite:///"
DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"


@dataclass(frozen=True)
class Store:
    uri: str
    experiment: str
    artifacts: Path  # unused with a tracking server, which chooses the place itself

    @property
    def name(self) -> str:
        """Return the name under which `run.json` holds a run's id in this store."""
        return f"{without_credentials(self.uri)} {self.experiment}"

    def run_keys(self, mlflow_runs: dict[str, str]) -> list[str]:
        """Return the ids or tags that a run may have here, and add a new one to `mlflow_runs`.

        A database that was moved or copied holds the run under the id from its old path.
        """
        update_store_names(mlflow_runs)
        own = mlflow_runs.setdefault(self.name, uuid4().hex)
        return [*dict.fromkeys([own, *reversed(mlflow_runs.values())])]


@dataclass(frozen=True)
class TrackingSettings(Section):
    uri: str | None = setting(
        None,
        "The MLflow store. If null, `MLFLOW_TRACKING_URI`, else `mlflow.db` in a local `run.root`.",
    )
    experiment: str = setting("denoisemt", "The MLflow experiment.", min_length=1)

    def store(self, root: Location) -> Store:
        """Return the store. SQLite needs a disk, so a remote root's database is in `./runs`."""
        folder = root if isinstance(root, Path) else Path(lasting(DEFAULT_ROOT))
        uri = self._resolve(folder)
        database = sqlite_path(uri)
        return Store(uri, self.experiment, (database.parent if database else folder) / ARTIFACTS)

    def _resolve(self, root: Path) -> str:
        uri = self.uri or os.environ.get("MLFLOW_TRACKING_URI")
        if not uri:
            return sqlite_uri(root / DATABASE)
        if database := sqlite_path(uri):
            _, mark, options = uri.partition("?")
            return sqlite_uri(database) + mark + options
        if uri.startswith("file:") or not (is_url(uri) or uri == "databricks"):
            raise InputError(
                f"the tracking URI {uri} is a path; MLflow needs a database or a server, "
                f"such as {SQLITE}mlflow.db or http://localhost:5000"
            )
        return uri


def sqlite_path(uri: str) -> Path | None:
    if not uri.startswith(SQLITE):
        return None
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def sqlite_uri(database: Path) -> str:
    return SQLITE + lasting(str(database)).replace("%", "%25").replace("?", "%3F")
