"""Build links that open MLflow's UI on chosen runs, columns and charts.

A URL cannot choose columns or charts. It can name a saved view, which is an experiment's tag.
"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient

TRAINING_MODE = "workflowType=machine_learning"  # without it, the UI opens in GenAI mode
RUN_NAME = "attributes.`Run Name`"
TEST_SCORES = ("test/bleu", "test/ter", "test/chrf")


def save_view(client: "MlflowClient", experiment: str, name: str, view: dict[str, Any]) -> str:
    """Store a view of the experiment's runs, and return the part of its URL after the host."""
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
    return f"#/experiments/{experiment}/runs?viewStateShareKey={name}&{TRAINING_MODE}"


def table_view(
    search: str, order: str, metrics: Sequence[str], parameters: Sequence[str]
) -> dict[str, Any]:
    """Return a table of the runs that match `search`, in descending `order`."""
    # These widths fit three scores beside MLflow's Assistant panel, in a window of 1280 pixels.
    widths = {f"metrics.`{name}`": 80 if name in TEST_SCORES else 110 for name in metrics}
    widths |= {f"params.`{key}`": 140 for key in parameters}
    return {
        "searchFilter": search,
        "orderByKey": order,
        "orderByAsc": False,
        "selectedColumns": [*widths],
        "columnOrder": [RUN_NAME, "runDateAndNestInfo", *widths],
        "columnWidths": {RUN_NAME: 210, **widths},
        "runsHiddenMode": "SHOW_ALL",  # else charts show only ten runs
    }


def scatter_plots(parameters: Sequence[str], metric: str) -> dict[str, Any]:
    """Return the part of a view that plots `metric` against each parameter, above other charts."""
    section = {"uuid": "axes", "name": "Score by setting", "display": True, "isReordered": True}
    charts = [
        {
            "uuid": f"axis-{number}",
            "metricSectionId": section["uuid"],
            "type": "SCATTER",
            "xaxis": {"type": "PARAM", "key": key},
            "yaxis": {"type": "METRIC", "key": metric},
        }
        for number, key in enumerate(parameters)
    ]
    return {
        "compareRunCharts": charts,
        "compareRunSections": [section | {"columns": 1, "cardHeight": 300}],
        "isAccordionReordered": True,
    }
