"""A run's record in MLflow. It mirrors the run folder, so what is missed can be sent later."""

import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from denoisemt.errors import InputError
from denoisemt.evaluation.results import Results
from denoisemt.reports import tables
from denoisemt.reports.iterations import iterations_frame, iterations_markdown
from denoisemt.settings.locations import without_credentials
from denoisemt.tracking.pyfunc import descriptor
from denoisemt.tracking.store import open_experiment
from denoisemt.training.history import History, Record

SEND_SECONDS = 10
RETRY_SECONDS = 60
BATCH_METRICS = 1000  # MLflow's limit

log = logging.getLogger(__name__)


class Marks(NamedTuple):
    """What a sweep adds to the run of its trial."""

    parameters: dict[str, str]
    tags: dict[str, str]


class Tracker:
    def __init__(
        self,
        uri: str,
        experiment: str,
        folder: Path,
        run_id: str | None,
        parameters: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Goes on with `run_id` if the store has it, and else starts a run."""
        self._uri, self._folder = without_credentials(uri), folder
        self._pending: list[tuple[str, float, int, int]] = []
        self._logged: set[tuple[str, int]] = set()
        self._last_tags: dict[str, str] = {}
        self._due = 0.0
        try:
            self._client, self._experiment_id = open_experiment(uri, experiment, folder.parent)
            self.run_id = self._open(run_id, parameters, tags or {})
        except InputError:
            raise
        except Exception as error:  # MLflow lets each store's own errors through
            raise InputError(f"cannot use MLflow at {self._uri}: {_cause(error)}") from error

    def add(self, records: Iterable[Record]) -> None:
        """A resumed run does some steps again; MLflow keeps the points that it already has."""
        self._pending += [
            (name, value, int(record["time"] * 1000), record["step"])
            for record in records
            for name, value in record.items()
            if name not in ("step", "time") and (name, record["step"]) not in self._logged
        ]
        if time.monotonic() < self._due:
            return
        try:
            self._send()
            self._due = time.monotonic() + SEND_SECONDS
        except Exception as error:
            log.warning("MLflow at %s failed, and training goes on: %s", self._uri, _cause(error))
            self._due = time.monotonic() + RETRY_SECONDS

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

    def tag_at_end(self, name: str, value: str) -> None:
        """It is sent only once the store has all else."""
        self._last_tags[name] = value

    def finish(self, results: Results, step: int, tags: Mapping[str, str]) -> None:
        try:
            self._send_results(results, step)
            self._last_tags |= tags
        except Exception as error:
            self._warn_of_gap(error)
        else:
            self.end("FINISHED")

    def end(self, status: str, cause: str | None = None) -> None:
        try:
            self._send()
            for name, value in (self._last_tags | ({"failure": cause} if cause else {})).items():
                self._client.set_tag(self.run_id, name, value)
            self._client.set_terminated(self.run_id, status)
        except Exception as error:
            self._warn_of_gap(error)

    def _open(
        self, run_id: str | None, parameters: Mapping[str, Any], tags: Mapping[str, str]
    ) -> str:
        from mlflow.entities import Param, RunTag

        client, experiment_id = self._client, self._experiment_id
        query = f"attributes.run_id = '{run_id}'"
        found = client.search_runs([experiment_id], query) if run_id else None
        run = found[0] if found else client.create_run(experiment_id, run_name=self._folder.name)
        run_id = str(run.info.run_id)
        for name in run.data.metrics:
            self._logged |= {(name, each.step) for each in client.get_metric_history(run_id, name)}

        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in parameters.items()}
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
        return run_id

    def _send(self) -> None:
        from mlflow.entities import Metric

        while batch := self._pending[:BATCH_METRICS]:
            self._client.log_batch(self.run_id, [Metric(*each) for each in batch])
            del self._pending[: len(batch)]

    def _send_results(self, results: Results, step: int) -> None:
        client, run_id = self._client, self.run_id
        scores = {f"test/{k}": v for k, v in tables.score_metrics(results.scores).items()}
        self.add([{"step": step, "time": time.time(), **scores}])
        client.log_artifact(run_id, str(self._folder / "config.yaml"))
        client.log_artifacts(run_id, str(self._folder / "model"), "model")
        client.log_text(run_id, descriptor(self._folder / "model"), "model/MLmodel")
        if (self._folder / "lexicon").exists():
            client.log_artifacts(run_id, str(self._folder / "lexicon"), "lexicon")
        frames, pages = {}, {}
        if results.scores:
            client.log_artifacts(run_id, str(self._folder / "eval" / "test"), "eval/test")
            pages["scores"] = tables.scores_markdown(results.scores)
            frames["scores"] = tables.frame(results.scores)
            frames["samples"] = tables.frame(results.samples)
        if len(iterations := iterations_frame(History(self._folder).read_new())):
            frames["iterations"], pages["iterations"] = iterations, iterations_markdown(iterations)
        for name, page in pages.items():
            client.log_text(run_id, page + "\n", f"tables/{name}.md")
        client.set_tag(run_id, "mlflow.note.content", "\n\n".join(pages.values()))
        # These are `log_table`'s file and tag. It would append to a resumed run's earlier rows.
        for name, frame in frames.items():
            content = frame.to_json(orient="split", index=False)
            client.log_text(run_id, content, f"tables/{name}.json")
        listed = [{"path": f"tables/{name}.json", "type": "table"} for name in frames]
        client.set_tag(run_id, "mlflow.loggedArtifacts", json.dumps(listed))

    def _warn_of_gap(self, error: Exception) -> None:
        log.warning(
            "MLflow at %s lacks part of this run; the same command sends it later: %s",
            *(self._uri, _cause(error)),
        )


def _cause(error: Exception) -> str:
    return str(without_credentials(" ".join(str(error).split())))[:300]
