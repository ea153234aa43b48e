"""The test scores of ordinary runs, side by side."""

from collections.abc import Sequence
from typing import Any

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.scoring import current_results
from denoisemt.evaluation.significance import METRICS
from denoisemt.evaluation.tables import TITLES, direction_label, metric_notes
from denoisemt.training.history import History
from denoisemt.translation.model_folder import ModelFolder

COLUMNS = ["run", "direction", "label", "metric", "value", "signature"]


def read_runs(folders: Sequence[Location]) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    """Return a row for each run, and one for each of its test scores."""
    names = [folder.name for folder in folders]
    if len(set(names)) < len(set(folders)):
        names = [*map(str, folders)]
    runs: list[dict[str, Any]] = []
    scores: list[tuple[Any, ...]] = []
    for name, folder in dict(zip(names, folders, strict=True)).items():
        results = current_results(RunFolder(folder).evaluation())
        if not (results and results.scores):
            raise InputError(f"{folder} has no test scores; `denoisemt evaluate RUN` makes them")
        steps = [each for each in History(folder).read_new() if "progress/seconds" in each]
        last = steps[-1] if steps else {}
        runs.append(
            {
                "run": name,
                "method": ModelFolder.find(folder).config().method["name"],
                "steps": last.get("step", 0),
                "minutes": last.get("progress/seconds", 0) / 60,
            }
        )
        scores += [
            (name, row.direction, direction_label(row), metric, value, row.signature)
            for row in results.scores
            for metric in (*METRICS, "chrfpp")
            if (value := getattr(row, metric)) is not None
        ]
    return pandas.DataFrame(runs), pandas.DataFrame(scores, columns=COLUMNS)


def run_tables(runs: pandas.DataFrame, scores: pandas.DataFrame) -> list[Table]:
    steps, minutes = runs.steps.map("{:,}".format), runs.minutes.map("{:.1f}".format)
    cells = runs.assign(steps=steps, minutes=minutes).rename(columns=str.capitalize)
    tables = [Table("Runs", cells, "", 2)]
    for metric, own in scores.groupby("metric", sort=False):
        rows = [
            {"Run": name} | {cell.label: f"{cell.value:.2f}" for cell in each.itertuples()}
            for name, each in own.groupby("run", sort=False)
        ]
        signatures = dict.fromkeys(part for each in own.signature for part in each.split(" "))
        caption = " ".join(metric_notes(metric, [*signatures]))
        tables.append(Table(TITLES[metric], pandas.DataFrame(rows), caption))
    return tables
