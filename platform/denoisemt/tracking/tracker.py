"""A run's record in MLflow. It mirrors the run folder, so what is missed can be sent later."""

import json
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.base.storage.credentials import one_line, without_credentials
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import tables
from denoisemt.evaluation.results import Results
from denoisemt.tracking.artifacts import log_results
from denoisemt.tracking.log_queue import LogQueue, is_outage
from denoisemt.tracking.settings import Store, sqlite_path
from denoisemt.tracking.store import open_experiment
from denoisemt.training.history import Record

BATCH_METRICS = 1000  # MLflow's limit
KEY = "denoisemt.key"
PARENT = "mlflow.parentRunId"
STATUS = "sweep.status"

log = logging.getLogger(__name__)


class Tracker:
    """No method but `check` waits for the store: the log_queue's thread makes every call."""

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
        """Goes on with the run that had this `key`, if the store has it, and else starts one."""
        self._log_queue, self._store, self._folder, self._parent = log_queue, store, folder, parent
        self._parameters, self._tags = parameters, dict(tags or {})
        self._key = key
        self.run_id: str | None = None  # until the store has answered
        self._points: deque[tuple[str, float, int, int]] = deque()
        self._calls: deque[Callable[[], object]] = deque()
        self._last_steps: dict[str, int] = {}
        self._warned = False
        log_queue.post(self._catch_up)

    @property
    def key(self) -> str:
        """To be stored at once, so that a launch killed at any moment leaves no second run."""
        return self.run_id or self._key

    def check(self) -> None:
        """At launch, a store that refuses is the user's mistake. One that is down is not."""
        database = sqlite_path(self._store.uri)
        if database and not database.exists() and os.access(database.parent, os.W_OK):
            self._log_queue.hurry()  # a new one takes seconds to make, which Ray's start hides
            return
        self._warned = True
        if self._log_queue.deliver():
            self._warned = False
            return
        error, uri = self._log_queue.error, self._store.uri
        if error and (database or not is_outage(error)):
            self._log_queue.close()
            if isinstance(error, InputError):
                raise error
            raise InputError(f"cannot use MLflow at {without_credentials(uri)}: {one_line(error)}")
        self._warn(error or "it does not answer")

    def add(self, records: Iterable[Record]) -> None:
        self._points.extend(
            (name, value, int(record["time"] * 1000), record["step"])
            for record in records
            for name, value in record.items()
            if name not in ("step", "time")
        )
        if self._points:
            self._log_queue.post(self._catch_up)

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.end("FAILED", str(error))
            raise
        except BaseException:
            self.end("KILLED")
            raise

    def finish(self, results: Results, step: int) -> None:
        scores = {f"test/{k}": v for k, v in tables.score_metrics(results.scores).items()}
        self.add([{"step": step, "time": time.time(), **scores}])
        self._later(partial(self._upload, results))

    def end(
        self, status: str, failure: str | None = None, tags: Mapping[str, str] | None = None
    ) -> None:
        """The tags and the status are sent only once the store has all else."""
        self._later(
            partial(
                self._end, status, {**(tags or {}), **({"failure": failure} if failure else {})}
            )
        )

    def _later(self, call: Callable[[], object]) -> None:
        self._calls.append(call)
        self._log_queue.post(self._catch_up)

    def _catch_up(self) -> None:
        try:
            self._open()
            # A call that is queued while points are sent may have further points before it.
            while self._points or self._calls:
                if self._points:
                    self._send_points()
                else:
                    self._calls[0]()
                    self._calls.popleft()
                self._log_queue.expect(slow=False)
        except Exception as error:
            if not self._warned:
                self._warn(error)
            raise
        self._warned = False

    def _warn(self, error: object) -> None:
        self._warned = True
        log.warning(
            "MLflow at %s failed; work goes on, and what it misses is sent later: %s",
            *(without_credentials(self._store.uri), one_line(error)),
        )

    def _open(self) -> str:
        if self.run_id:
            return self.run_id
        tags = self._tags | ({PARENT: self._parent._open()} if self._parent else {})
        self._log_queue.expect(slow=bool(sqlite_path(self._store.uri)))  # it may have to be made
        self._client, self._experiment_id = client, experiment = open_experiment(self._store)
        from mlflow.entities import Param, RunTag

        found = (
            run
            for column in ("attributes.run_id", f"tags.`{KEY}`")
            for run in client.search_runs([experiment], f"{column} = '{self._key}'")
        )
        run = next(found, None) or client.create_run(
            experiment, tags={KEY: self._key}, run_name=self._folder.name
        )
        run_id = str(run.info.run_id)
        for name in run.data.metrics:
            self._last_steps[name] = max(m.step for m in client.get_metric_history(run_id, name))
            self._log_queue.expect(slow=False)

        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in self._parameters.items()}
        stored = run.data.params
        # A parameter cannot change, so one that has is given as a tag.
        changed = {
            f"resumed.{key}": text
            for key, text in texts.items()
            if stored.get(key, text) != text or f"resumed.{key}" in run.data.tags
        }
        tags = {"folder": str(self._folder), **changed, **tags}
        client.log_batch(
            run_id,
            params=[Param(key, text) for key, text in texts.items() if key not in stored],
            tags=[RunTag(*each) for each in tags.items()],
        )
        if "failure" in run.data.tags:
            client.delete_tag(run_id, "failure")
        client.update_run(run_id, "RUNNING")
        self.run_id = run_id
        return run_id

    def _send_points(self) -> None:
        """A resumed run does some steps again; MLflow keeps the points that it already has."""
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

    def _upload(self, results: Results) -> None:
        self._client.get_run(self._open())
        self._log_queue.expect(slow=True)
        log_results(self._client, self._open(), self._folder, results)

    def _end(self, status: str, tags: Mapping[str, str]) -> None:
        for name, value in tags.items():
            self._client.set_tag(self._open(), name, value)
        self._client.set_terminated(self._open(), status)
