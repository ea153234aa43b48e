"""A sweep's run in MLflow, under which its trials are nested."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from denoisemt.tracking.tracker import Marks, Tracker
from denoisemt.tracking.ui import address

PARENT = "mlflow.parentRunId"
STATUS = "sweep.status"
SCORE = "sweep/score"
TESTS = ("test/bleu", "test/sacrebleu", "test/ter", "test/chrf")
TRAINING_MENU = "workflowType=machine_learning"  # else the UI offers its GenAI pages
MOST_COLUMNS = 30
MOST_COMPARED = 50  # a link to more would be too long
MOST_DESCRIBED = 8000  # characters, in a tag


class ParentRun(Tracker):
    def child_marks(self, candidate: str) -> Marks:
        tags = {PARENT: self.run_id, STATUS: "running"}
        return Marks({"sweep.name": self._folder.name, "sweep.candidate": candidate}, tags)

    def mark_child(self, child: Tracker, status: str, step: int, score: float | None) -> None:
        if score is not None and status != "failed":
            child.add([{"step": step, "time": time.time(), SCORE: score}])
        child.tag_at_end(STATUS, status)

    def statuses(self) -> dict[str, str]:
        """What the store holds of each trial, by name."""
        return {run.info.run_name: run.data.tags.get(STATUS) for run in self._children()}

    def finish_sweep(self, report: Path, markdown: str, best: str | None) -> None:
        try:
            for path in report.glob("[!.]*"):
                self._client.log_artifact(self.run_id, str(path), "report")
            # The plots' links lead nowhere from here, and a table is not cut in half.
            parts = [part for part in markdown.split("\n\n") if not part.startswith("![")]
            while len(description := "\n\n".join(parts)) > MOST_DESCRIBED:
                parts.pop()
            self.tag_at_end("mlflow.note.content", description)
            self.tag_at_end("sweep.best", best or "")
        except Exception as error:
            self._warn_of_gap(error)
        else:
            self.end("FINISHED")

    def links(self, keys: Sequence[str]) -> dict[str, str]:
        """`keys` are the settings that differ between trials."""
        base, runs = address(self._uri), f"#/experiments/{self._experiment_id}/runs"
        try:
            self._share_view(keys[:MOST_COLUMNS])
            children = sorted(self._children()[:MOST_COMPARED], key=lambda run: run.info.run_name)
        except Exception as error:
            self._warn_of_gap(error)
            return {}
        lists = {
            "runs": [run.info.run_id for run in children],
            "experiments": [self._experiment_id],
        }
        query = urlencode({k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()})
        return {
            "table": f"{base}/{runs}?viewStateShareKey={self.run_id}&{TRAINING_MENU}",
            "comparison": f"{base}/#/compare-runs?{query}",
            "report": f"{base}/{runs}/{self.run_id}/artifacts?{TRAINING_MENU}",
        }

    def _share_view(self, keys: Sequence[str]) -> None:
        """A link cannot choose columns. The UI's own Share button stores them in this tag."""
        columns = [f"params.`{key}`" for key in keys]
        columns += [f"metrics.`{name}`" for name in (SCORE, *TESTS)]
        view = {
            "searchFilter": self._filter,
            "orderByKey": f"metrics.`{SCORE}`",
            "orderByAsc": False,
            "selectedColumns": columns,
        }
        tag = f"mlflow.sharedViewState.{self.run_id}"
        self._client.set_experiment_tag(self._experiment_id, tag, json.dumps(view))

    @property
    def _filter(self) -> str:
        return f"tags.`{PARENT}` = '{self.run_id}'"

    def _children(self) -> list[Any]:
        """The best first."""
        order = [f"metrics.`{SCORE}` DESC"]
        experiments = [self._experiment_id]
        return list(
            self._client.search_runs(experiments, self._filter, max_results=5000, order_by=order)
        )
