"""A sweep's parent run in MLflow, under which its trials are nested."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from denoisemt.base.storage.locations import Location
from denoisemt.tracking.artifacts import log_files
from denoisemt.tracking.tracker import PARENT, STATUS, Tracker
from denoisemt.tracking.ui import address
from denoisemt.tracking.views import (
    TEST_SCORES,
    TRAINING_MODE,
    save_view,
    scatter_plots,
    table_view,
)

SCORE = "sweep/score"
CANDIDATE = "sweep.candidate"
MAX_COLUMNS = 30
MAX_TAG_CHARACTERS = 8000

T = TypeVar("T")


class ParentRun(Tracker):
    def statuses(self) -> dict[str, str]:
        """Return the status of each trial that has ended in MLflow, if the store is up."""
        runs = self._wait_for(self._children) if self.run_id else None
        # A kill can leave a run RUNNING with its final status tag already set.
        ended = [run for run in runs or () if run.info.status != "RUNNING"]
        return {run.info.run_name: run.data.tags.get(STATUS) for run in ended}

    def finish_sweep(self, report: Location, markdown: str, best: str | None) -> None:
        self._upload(lambda run_id: log_files(self._client, run_id, report, "report"))
        # Images do not load in a description. Cut it between paragraphs, to keep tables whole.
        parts = [part for part in markdown.split("\n\n") if not part.startswith("![")]
        while len(description := "\n\n".join(parts)) > MAX_TAG_CHARACTERS:
            parts.pop()
        self.end("FINISHED", None, {"mlflow.note.content": description, "sweep.best": best or ""})

    def links(self, keys: Sequence[str]) -> dict[str, str]:
        """Return links into the UI, or none if the store is down. `keys` differ between trials."""
        if not self._log_queue.flush():  # the view is chosen from the trials, so send them first
            return {}
        return self._wait_for(lambda: self._save_view(keys[:MAX_COLUMNS])) or {}

    def _save_view(self, keys: Sequence[str]) -> dict[str, str]:
        metrics = [*TEST_SCORES, SCORE, "test/sacrebleu"]
        view = table_view(self._filter, f"metrics.`{SCORE}`", metrics, keys)
        view |= scatter_plots(_axes([run.data.params for run in self._children()], keys), SCORE)
        base, experiment, run_id = address(self._store.uri), self._experiment_id, self._open()
        table = f"{base}/{save_view(self._client, experiment, run_id, view)}"
        return {
            "table": table,
            "comparison": f"{table}&compareRunsMode=CHART",
            "report": f"{base}/#/experiments/{experiment}/runs/{run_id}/artifacts?{TRAINING_MODE}",
        }

    @property
    def _filter(self) -> str:
        return f"tags.`{PARENT}` = '{self.run_id}'"

    def _children(self) -> list[Any]:
        return self._client.search_runs([self._experiment_id], self._filter, max_results=5000)

    def _wait_for(self, call: Callable[[], T]) -> T | None:
        """Make a call in the queue's thread. Return its result, or None if the store is down."""
        results: list[T] = []
        self._later(lambda: results.append(call()))
        self._log_queue.flush()
        return results[0] if results else None


def _axes(trials: list[dict[str, str]], keys: Sequence[str]) -> list[str]:
    """Return the parameters to plot: those that every trial has, and that vary."""
    shared = [key for key in keys if key != "run.seed" and all(key in each for each in trials)]
    axes = [key for key in shared if len({each[key] for each in trials}) > 1]
    points = {tuple(each[key] for key in axes) for each in trials}
    # Variants may differ in settings that only some of them have.
    tells_apart = axes and len(points) >= len({each.get(CANDIDATE) for each in trials})
    return axes if tells_apart else [CANDIDATE, *axes]
