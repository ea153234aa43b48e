"""Log a run to MLflow. All of it comes from the run folder, so what is missed can be sent later."""

import json
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import tables
from denoisemt.evaluation.results import Results
from denoisemt.tracking.artifacts import log_results
from denoisemt.tracking.database import FOLDER_TAG
from denoisemt.tracking.log_queue import LogQueue, is_outage
from denoisemt.tracking.settings import KEY_TAG, Store, sqlite_path
from denoisemt.tracking.store import explain, open_experiment
from denoisemt.training.history import Record

BATCH_METRICS = 1000  # MLflow's limit
PARENT = "mlflow.parentRunId"
STATUS = "sweep.status"

log = logging.getLogger(__name__)


class Tracker:
    """A tracker logs one run through the queue's thread. Only `check` waits for the store."""

    def __init__(
        self,
        log_queue: LogQueue,
        store: Store,
        folder: Location,
        key: str,
        parameters: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
        parent: "Tracker | None" = None,
    ) -> None:
        """Continue the MLflow run that has `key` as its id or tag, or else start a new one."""
        self._log_queue, self._store, self._folder, self._parent = log_queue, store, folder, parent
        self._parameters, self._tags = parameters, {FOLDER_TAG: str(folder), **(tags or {})}
        # The caller stores the key first, so a launch killed at any moment leaves no second run.
        self.key = key
        self.run_id: str | None = None  # until the store has answered; it then replaces the key
        self.file_error: InputError | None = None  # why the run's files could not be uploaded
        self._points: deque[tuple[str, float, int, int]] = deque()
        self._calls: deque[Callable[[], object]] = deque()
        self._last_steps: dict[str, int] = {}
        self._warned = False
        log_queue.post(self._send_all)

    def check(self) -> None:
        """Raise an error if the store rejects the run. Only warn if a server is down."""
        database = sqlite_path(self._store.uri)
        if database and not database.exists() and os.access(database.parent, os.W_OK):
            self._log_queue.flush(wait=False)  # creating it takes seconds, so do it as Ray starts
            return
        self._warned = True  # keeps the queue's thread from warning as well
        if self._log_queue.flush():
            self._warned = False
            return
        error, uri = self._log_queue.error, self._store.uri
        if error and (database or not is_outage(error)):
            self._log_queue.close()
            if isinstance(error, InputError):
                raise error
            raise InputError(f"cannot use MLflow at {without_credentials(uri)}: {explain(error)}")
        self._warn(error)

    def add(self, records: Iterable[Record]) -> None:
        self._points.extend(
            (name, value, int(record["time"] * 1000), record["step"])
            for record in records
            for name, value in record.items()
            if name not in ("step", "time")
        )
        if self._points:
            self._log_queue.post(self._send_all)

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

    def finish(self, results: Results, step: int, records: Sequence[Record]) -> None:
        """Log the test scores, and upload the run's files and tables."""
        scores = {f"test/{k}": v for k, v in tables.score_metrics(results.scores).items()}
        self.add([{"step": step, "time": time.time(), **scores}])
        folder = RunFolder(self._folder)
        self._upload(lambda run_id: log_results(self._client, run_id, folder, results, records))

    def end(
        self, status: str, failure: str | None = None, tags: Mapping[str, str] | None = None
    ) -> None:
        """Set the tags and the status, once the store has everything that was logged before."""

        def send() -> None:
            outcome, final = status, {**(tags or {}), **({"failure": failure} if failure else {})}
            if self.file_error:  # without its status tag, a resumed sweep uploads a trial again
                outcome, final = "FAILED", {"failure": str(self.file_error)}
            for name, value in final.items():
                self._client.set_tag(self._open(), name, without_credentials(value))
            self._client.set_terminated(self._open(), outcome)

        self._later(send)

    def _upload(self, upload: Callable[[str], None]) -> None:
        def send() -> None:
            self._client.get_run(self._open())  # a dead server must fail while there is a timeout
            self._log_queue.reset_timeout(slow_call=True)
            try:
                upload(self._open())
            except InputError as error:  # a local file is at fault, so retrying cannot help
                self.file_error = error
                log.warning("The files of %s were not uploaded: %s", self._folder.name, error)

        self._later(send)

    def _later(self, call: Callable[[], object]) -> None:
        self._calls.append(call)
        self._log_queue.post(self._send_all)

    def _send_all(self) -> None:
        try:
            self._open()
            # Points may arrive meanwhile, and must be sent before the calls queued after them.
            while self._points or self._calls:
                if self._points:
                    self._send_points()
                else:
                    self._calls[0]()
                    self._calls.popleft()
                self._log_queue.reset_timeout()
        except Exception as error:
            if not self._warned:
                self._warn(error)
            raise
        self._warned = False

    def _warn(self, error: Exception | None) -> None:
        self._warned = True
        cause = f"MLflow at {without_credentials(self._store.uri)}"
        log.warning(
            "%s failed; work goes on, and what MLflow misses is sent later: %s",
            *("The run's storage" if isinstance(error, StorageError) else cause, explain(error)),
        )

    def _open(self) -> str:
        """Find or create the MLflow run, log its parameters, and return its id."""
        if self.run_id:
            return self.run_id
        tags = self._tags | ({PARENT: self._parent._open()} if self._parent else {})
        # A SQLite database may have to be created first.
        self._log_queue.reset_timeout(slow_call=bool(sqlite_path(self._store.uri)))
        self._client, self._experiment_id = client, experiment = open_experiment(self._store)
        from mlflow.entities import Param, RunTag

        found = (
            run
            for column in ("attributes.run_id", f"tags.`{KEY_TAG}`")
            for run in client.search_runs([experiment], f"{column} = '{self.key}'")
        )
        run = next(found, None) or client.create_run(
            experiment, tags={KEY_TAG: self.key, "mlflow.runName": self._folder.name, **tags}
        )
        run_id = str(run.info.run_id)
        for name in run.data.metrics:
            self._last_steps[name] = max(m.step for m in client.get_metric_history(run_id, name))
            self._log_queue.reset_timeout()

        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in self._parameters.items()}
        stored = run.data.params
        # MLflow does not let a parameter change, so a new value is logged as a tag.
        tags |= {
            f"resumed.{key}": text
            for key, text in texts.items()
            if stored.get(key, text) != text or f"resumed.{key}" in run.data.tags
        }
        client.log_batch(
            run_id,
            params=[Param(key, text) for key, text in texts.items() if key not in stored],
            tags=[RunTag(*each) for each in tags.items()],
        )
        if "failure" in run.data.tags:
            client.delete_tag(run_id, "failure")
        client.update_run(run_id, "RUNNING")
        self.key = self.run_id = run_id
        return run_id

    def _send_points(self) -> None:
        """Send one batch of metrics, without the steps that a resumed run has already logged."""
        from mlflow.entities import Metric

        points = [self._points[n] for n in range(min(len(self._points), BATCH_METRICS))]
        steps, batch = dict(self._last_steps), []
        for name, value, when, step in points:
            if step > steps.get(name, -1):
                steps[name] = step
                batch.append(Metric(name, value, when, step))
        if batch:
            self._client.log_batch(self._open(), batch)
        self._last_steps = steps
        for _ in points:
            self._points.popleft()
