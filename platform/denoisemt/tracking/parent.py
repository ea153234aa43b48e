"""A sweep's parent run in MLflow, under which its trials are nested."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from denoisemt.base.storage.locations import Location
from denoisemt.tracking.artifacts import copy_folder, upload_folder
from denoisemt.tracking.tracker import PARENT, Tracker
from denoisemt.tracking.views import SCORE, TEST_SCORES, TRAINING_MODE, View, address

CANDIDATE = "sweep.candidate"
STATUS = "sweep.status"
MAX_COLUMNS = 30
MAX_TAG_CHARACTERS = 8000


class ParentRun(Tracker):
    def statuses(self) -> dict[str, str]:
        """Return the status of each trial that has ended in MLflow, if the store is up."""
        runs = self.log_queue.ask(self._children) if self.run_id else None
        # A kill can leave a run RUNNING with its final status tag already set.
        ended = [run for run in runs or () if run.info.status != "RUNNING"]
        return {run.info.run_name: run.data.tags.get(STATUS) for run in ended}

    def finish(self, report: Location, markdown: str, best: str | None) -> None:
        def upload(client: Any, run: Any) -> None:
            with tempfile.TemporaryDirectory() as scratch:
                copy_folder(report, Path(scratch, "report"))
                upload_folder(client, scratch, run.info.artifact_uri)

        self.upload(upload)
        if len(markdown) > MAX_TAG_CHARACTERS:  # cut between paragraphs, to keep tables whole
            markdown = markdown[:MAX_TAG_CHARACTERS].rpartition("\n\n")[0]
        self.end("FINISHED", None, {"mlflow.note.content": markdown, "sweep.best": best or ""})

    def links(self, keys: Sequence[str], metric: str) -> dict[str, str]:
        """Return links into the UI, or none if the store is down. `keys` differ between trials."""
        if not self.log_queue.flush():  # the view is chosen from the trials, so send them first
            return {}
        return self.log_queue.ask(lambda: self._save_view(keys[:MAX_COLUMNS], metric)) or {}

    def _save_view(self, keys: Sequence[str], metric: str) -> dict[str, str]:
        axes = _axes([run.data.params for run in self._children()], keys)
        view = View(self._filter, [SCORE, *TEST_SCORES], keys, True, axes, metric)
        base, run = address(self.store.uri), f"#/experiments/{self.experiment}/runs/{self.run_id}"
        table = f"{base}/{view.save(self.client, self.experiment, self.run_id)}"
        return {
            "comparison": f"{table}&compareRunsMode=CHART",
            "table": table,
            "report": f"{base}/{run}/artifacts/report/report.md?{TRAINING_MODE}",
        }

    @property
    def _filter(self) -> str:
        return f"tags.`{PARENT}` = '{self.run_id}'"

    def _children(self) -> list[Any]:
        return self.client.search_runs([self.experiment], self._filter, max_results=5000)


def _axes(trials: list[dict[str, str]], keys: Sequence[str]) -> list[str]:
    """Return the parameters to plot: those that every trial has, and that vary."""
    shared = [key for key in keys if key != "run.seed" and all(key in each for each in trials)]
    axes = [key for key in shared if len({each[key] for each in trials}) > 1]
    points = {tuple(each[key] for key in axes) for each in trials}
    # Variants may differ in settings that only some of them have.
    tells_apart = axes and len(points) >= len({each.get(CANDIDATE) for each in trials})
    return axes if tells_apart else [CANDIDATE, *axes]
