"""A sweep's run in MLflow, under which its trials are nested."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import urlencode

from denoisemt.base.storage.files import local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.tracking.tracker import PARENT, STATUS, Tracker
from denoisemt.tracking.ui import address

SCORE = "sweep/score"
TESTS = ("test/bleu", "test/sacrebleu", "test/ter", "test/chrf")
TRAINING_MENU = "workflowType=machine_learning"  # else the UI offers its GenAI pages
MOST_COLUMNS = 30
MOST_COMPARED = 50  # a link to more would be too long
MOST_DESCRIBED = 8000  # characters, in a tag


class ParentRun(Tracker):
    def statuses(self) -> dict[str, str]:
        """What the store holds of each trial, by name. Nothing, if it is down."""
        runs = self._ask_for_children() if self.run_id else None
        return {run.info.run_name: run.data.tags.get(STATUS) for run in runs or ()}

    def finish_sweep(self, report: Location, markdown: str, best: str | None) -> None:
        self._later(partial(self._upload_report, report))
        # The plots' links lead nowhere from here, and a table is not cut in half.
        parts = [part for part in markdown.split("\n\n") if not part.startswith("![")]
        while len(description := "\n\n".join(parts)) > MOST_DESCRIBED:
            parts.pop()
        self.end("FINISHED", None, {"mlflow.note.content": description, "sweep.best": best or ""})

    def links(self, keys: Sequence[str]) -> dict[str, str]:
        """`keys` are the settings that differ between trials. Empty, if the store is down."""
        self._later(partial(self._share_view, keys[:MOST_COLUMNS]))
        delivered = self._log_queue.deliver()  # the trials first
        if not delivered or (children := self._ask_for_children()) is None:
            return {}
        base, runs = address(self._store.uri), f"#/experiments/{self._experiment_id}/runs"
        compared = sorted(children[:MOST_COMPARED], key=lambda run: run.info.run_name)
        lists = {
            "runs": [run.info.run_id for run in compared],
            "experiments": [self._experiment_id],
        }
        query = urlencode({k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()})
        return {
            "table": f"{base}/{runs}?viewStateShareKey={self.run_id}&{TRAINING_MENU}",
            "comparison": f"{base}/#/compare-runs?{query}",
            "report": f"{base}/{runs}/{self.run_id}/artifacts?{TRAINING_MENU}",
        }

    def _upload_report(self, report: Location) -> None:
        with local_copy(report) as copy:
            for path in copy.glob("[!.]*"):
                self._client.log_artifact(self._open(), str(path), "report")
                self._log_queue.expect(slow=False)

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

    def _ask_for_children(self) -> list[Any] | None:
        """The best first."""
        answers: list[list[Any]] = []

        def search() -> None:
            experiments, order = [self._experiment_id], [f"metrics.`{SCORE}` DESC"]
            answers.append(
                self._client.search_runs(
                    experiments, self._filter, max_results=5000, order_by=order
                )
            )

        self._later(search)
        self._log_queue.deliver()
        return answers[0] if answers else None
