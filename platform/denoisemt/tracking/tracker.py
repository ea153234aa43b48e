"""Log a run to MLflow. All of it comes from the run folder, so what is missed can be sent later."""

import json
import logging
import os
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Any

import denoisemt
from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location
from denoisemt.data.sources import cache_key
from denoisemt.tracking.database import FOLDER_TAG
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.settings import Store, sqlite_path
from denoisemt.tracking.store import explain, is_outage, open_experiment
from denoisemt.tracking.views import TRAINING_MODE, address
from denoisemt.training.history import Record

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

BATCH_METRICS = 1000  # MLflow's limit
KEY_TAG = "denoisemt.key"
PARENT = "mlflow.parentRunId"

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Tracker:
    """A tracker logs one run through the queue's thread. Only `check` waits for the store.

    It continues the MLflow run that has one of `keys` as its id or tag, or else starts one. The
    caller stores the first key beforehand, so a launch killed at any moment leaves no second run.
    """

    log_queue: LogQueue
    store: Store
    keys: Sequence[str]
    name: str
    folder: Location | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    parent: "Tracker | None" = None
    run_id: str = ""  # empty until the store has answered
    file_error: InputError | None = None  # why the run's files could not be uploaded

    def __post_init__(self) -> None:
        self._points: deque[tuple[str, float, int, int]] = deque()
        self.log_queue.post(self, self._open)

    @property
    def key(self) -> str:
        return self.run_id or self.keys[0]

    def check(self) -> None:
        """Raise an error if the store rejects the run. A server that is down is no error."""
        database, queue = sqlite_path(self.store.uri), self.log_queue
        if database and not database.exists() and os.access(database.parent, os.W_OK):
            queue.flush(wait=False)  # creating it takes seconds, so do it as Ray starts
        elif not queue.flush() and (error := queue.error) and (database or not is_outage(error)):
            queue.closed = True
            raise InputError(f"cannot use MLflow at {queue.uri}: {explain(error)}")

    def add(self, records: Iterable[Record]) -> None:
        points = [
            (name, value, int(record["time"] * 1000), record["step"])
            for record in records
            for name, value in record.items()
            if name not in ("step", "time")
        ]
        if points:
            self._points.extend(points)
            self.log_queue.post(self, self._send_points)

    def add_datasets(self, data: Mapping[str, Any], fingerprints: Mapping[str, str]) -> None:
        """Log each split of each corpus in the job's `data` section as an input of the run."""

        def send() -> None:
            from mlflow.entities import Dataset, DatasetInput, InputTag

            inputs = []
            sides = (key.split(".", 4) for key in fingerprints if key.startswith("data."))
            for (_, kind, index, split), keys in groupby(sides, lambda parts: parts[:4]):
                digests = {parts[4]: fingerprints[".".join(parts)] for parts in keys}
                source = {"root": data["root"], "files": data[kind][int(index)][split]}
                name, digest = f"{'-'.join(digests)} {split}", cache_key(digests)[:16]
                dataset = Dataset(name, digest, "code", json.dumps({"tags": source}))
                inputs.append(DatasetInput(dataset, [InputTag("mlflow.data.context", split)]))
            self.client.log_inputs(self.run_id, inputs)

        self.log_queue.post(self, send)

    def tag(self, name: str, value: str) -> None:
        self.log_queue.post(self, lambda: self.client.set_tag(self.run_id, name, value))

    @property
    def link(self) -> str | None:
        """Return the run's page in MLflow's UI, unless the store has never answered."""
        if not self.run_id:
            return None
        page = f"#/experiments/{self.experiment}/runs/{self.run_id}?{TRAINING_MODE}"
        return f"{address(self.store.uri)}/{page}"

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """Mark the run FAILED if the block raises an error, or KILLED if it is interrupted."""
        try:
            yield
        except Exception as error:
            self.end("FAILED", str(error))
            raise
        except BaseException:
            self.end("KILLED")
            raise

    def upload(self, upload: "Callable[[MlflowClient, Run], None]") -> None:
        """Queue a call that may take long. It raises `InputError` if a local file is at fault."""

        def send() -> None:
            run = self.client.get_run(self.run_id)  # a dead server must fail within the timeout
            self.log_queue.reset_timeout(slow_call=True)
            try:
                upload(self.client, run)
            except InputError as error:  # retrying cannot help
                self.file_error = error
                log.warning("The files of %s were not uploaded: %s", self.name, error)

        self.log_queue.post(self, send)

    def end(
        self, status: str, failure: str | None = None, tags: Mapping[str, str] | None = None
    ) -> None:
        """Set the tags and the status, once the store has everything that was logged before."""

        def send() -> None:
            outcome, final = status, {**(tags or {}), **({"failure": failure} if failure else {})}
            if self.file_error:  # without its status tag, a resumed sweep uploads a trial again
                outcome, final = "FAILED", {"failure": str(self.file_error)}
            for name, value in final.items():
                self.client.set_tag(self.run_id, name, without_credentials(value))
            self.client.set_terminated(self.run_id, outcome)

        self.log_queue.post(self, send)

    def _open(self) -> str:
        """Find or create the MLflow run, log its parameters, and return its id."""
        if self.run_id:
            return self.run_id
        tags = {**self.tags, **({FOLDER_TAG: str(self.folder)} if self.folder else {})}
        tags |= {PARENT: self.parent._open()} if self.parent else {}
        # A SQLite database may have to be created first.
        self.log_queue.reset_timeout(slow_call=bool(sqlite_path(self.store.uri)))
        self.client, self.experiment = client, experiment = open_experiment(self.store)
        from mlflow.entities import Param, RunTag

        found = (
            run
            for key in self.keys
            for column in ("attributes.run_id", f"tags.`{KEY_TAG}`")
            for run in client.search_runs([experiment], f"{column} = '{key}'")
        )
        first = {KEY_TAG: self.key, **tags, **(_version_tags() if self.folder else {})}
        run = next(found, None) or client.create_run(experiment, tags=first, run_name=self.name)
        self._last_steps = {metric.key: metric.step for metric in run.data.to_proto().metrics}

        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in self.parameters.items()}
        run_id, stored = str(run.info.run_id), run.data.params
        # MLflow does not let a parameter change, so a new value is logged as a tag.
        tags |= {
            f"resumed.{key}": text
            for key, text in texts.items()
            if stored.get(key, text) != text or f"resumed.{key}" in run.data.tags
        }
        parameters = [Param(key, text) for key, text in texts.items() if key not in stored]
        client.log_batch(run_id, params=parameters, tags=[RunTag(*each) for each in tags.items()])
        if "failure" in run.data.tags:
            client.delete_tag(run_id, "failure")
        client.update_run(run_id, "RUNNING")
        self.run_id = run_id
        return run_id

    def _send_points(self) -> None:
        """Send the metrics, without the steps that a resumed run has already logged."""
        from mlflow.entities import Metric

        while count := min(len(self._points), BATCH_METRICS):
            steps, batch = dict(self._last_steps), []
            for name, value, when, step in (self._points[n] for n in range(count)):
                if step > steps.get(name, -1):
                    steps[name] = step
                    batch.append(Metric(name, value, when, step))
            self.client.log_batch(self.run_id, batch)
            self._last_steps = steps
            for _ in range(count):
                self._points.popleft()
            self.log_queue.reset_timeout()


@cache
def _version_tags() -> dict[str, str]:
    """Return denoisemt's version, and its commit if it runs from a checkout."""
    tags, checkout = {"denoisemt.version": denoisemt.__version__}, Path(__file__).parents[3]
    if (checkout / "platform/denoisemt").exists() and (checkout / ".git").exists() and which("git"):
        command = ["git", "-C", str(checkout), "rev-parse", "HEAD"]
        if commit := subprocess.run(command, capture_output=True, text=True).stdout.strip():
            tags["mlflow.source.git.commit"] = commit
    return tags
