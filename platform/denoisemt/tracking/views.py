"""Build links that open MLflow's UI on chosen runs, columns and charts.

A URL cannot choose columns or charts. It can name a saved view, which is an experiment's tag.
"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from denoisemt.base.credentials import without_credentials

if TYPE_CHECKING:
    from mlflow import MlflowClient

HOST = "127.0.0.1"
PORT = 5000
TRAINING_MODE = "workflowType=machine_learning"  # without it, the UI opens in GenAI mode
RUN_NAME = "attributes.`Run Name`"
CREATED = "runDateAndNestInfo"  # a column that cannot be hidden, and starts with the status
NEWEST = "attributes.`created`"  # under its other name, `start_time`, the UI hides nested runs
TEST_SCORES = ("test/sacrebleu", "test/chrf", "test/ter")
SCORE = "sweep/score"


class View(NamedTuple):
    search: str
    metrics: Sequence[str]
    parameters: Sequence[str] = ()
    ranked: bool = False  # by a sweep's score; otherwise the newest run is first
    axes: Sequence[str] = ()  # the parameters to plot that score against
    curve: str = ""  # the metric to plot after those, by step

    def save(self, client: "MlflowClient", experiment: str, name: str) -> str:
        """Store the view, and return the part of its URL after the host."""
        # The columns are narrow, so that three scores fit beside MLflow's Assistant panel.
        widths = {f"metrics.`{each}`": 24 + 6 * len(each) for each in self.metrics}
        widths |= {f"params.`{key}`": 140 for key in self.parameters}
        state: dict[str, Any] = {
            "searchFilter": self.search,
            "orderByKey": f"metrics.`{SCORE}`" if self.ranked else NEWEST,
            "orderByAsc": False,
            "selectedColumns": [*widths],
            "columnOrder": [RUN_NAME, CREATED, *widths],
            "columnWidths": {RUN_NAME: 220, CREATED: 46, **widths},
            "runsHiddenMode": "SHOW_ALL",  # else charts show only ten runs
        }
        if self.curve:
            score = {"type": "METRIC", "key": SCORE}
            charts: list[dict[str, Any]] = [
                {"type": "SCATTER", "xaxis": {"type": "PARAM", "key": key}, "yaxis": score}
                for key in self.axes
            ]
            line = {"metricKey": self.curve, "xAxisKey": "step", "lineSmoothness": 0}
            charts.append({"type": "LINE", **line})
            section = {"uuid": "sweep", "name": "Scores", "display": True}
            state["compareRunSections"] = [section | {"columns": 2, "cardHeight": 260}]
            state["compareRunCharts"] = [
                chart | {"uuid": f"sweep-{number}", "metricSectionId": "sweep"}
                for number, chart in enumerate(charts)
            ]
            state["isAccordionReordered"] = True  # else sections are in alphabetical order
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(state))
        return f"#/experiments/{experiment}/runs?viewStateShareKey={name}&{TRAINING_MODE}"


def address(uri: str) -> str:
    """Return the address of a store's UI: its own server's, or the default of `denoisemt ui`."""
    own = uri.startswith("http")
    return without_credentials(uri).rstrip("/") if own else f"http://{HOST}:{PORT}"
