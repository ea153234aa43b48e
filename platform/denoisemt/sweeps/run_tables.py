"""The test scores of ordinary runs, side by side."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.locations import Location
from denoisemt.data.sources import cache_key
from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.results import UNCASED
from denoisemt.evaluation.scoring import current_results, translations_file
from denoisemt.evaluation.significance import METRICS
from denoisemt.evaluation.tables import TITLES, direction_label, metric_notes, with_test_sets
from denoisemt.models.registry import method_title
from denoisemt.runs.record import RunRecord
from denoisemt.training.history import History
from denoisemt.translation.model_folder import ModelFolder

COLUMNS = ["run", "direction", "label", "metric", "value", "signature", "test_set", "lines"]


def read_runs(folders: Sequence[Location]) -> tuple[pandas.DataFrame, pandas.DataFrame]:
    """Return a row for each run, and one for each of its test scores."""
    names = [folder.name for folder in folders]
    if len(set(names)) < len(set(folders)):
        names = [*map(str, folders)]
    runs: list[dict[str, Any]] = []
    scores: list[tuple[Any, ...]] = []
    texts: dict[str, str] = {}  # the hash of each test set's text, by that of its files
    for name, folder in dict(zip(names, folders, strict=True)).items():
        results = current_results(output := RunFolder(folder).evaluation())
        if not (results and results.scores):
            raise InputError(f"{folder} has no test scores; `denoisemt evaluate RUN` makes them")
        steps = [each for each in History(folder).read_new() if "progress/seconds" in each]
        last = steps[-1] if steps else {}
        runs.append(
            {
                "run": name,
                "method": method_title(ModelFolder.find(folder).config().method),
                "steps": last.get("step", 0),
                "minutes": last.get("progress/seconds", 0) / 60,
            }
        )
        for row in results.scores:
            way, files = row.direction, _files_digest(folder, row.direction)
            texts |= {files: results.texts[way]} if way in results.texts else {}
            lines = translations_file(output, way).read_bytes().count(b"\n")
            test_set = results.texts.get(way, files), lines
            scores += [
                (name, way, direction_label(row), metric, value, row.signature, *test_set)
                for metric in (*METRICS, "chrfpp", *UNCASED)
                if (value := getattr(row, metric)) is not None
            ]
    frame = pandas.DataFrame(scores, columns=COLUMNS)
    frame["test_set"] = frame.test_set.map(lambda digest: texts.get(digest, digest))
    return pandas.DataFrame(runs), frame.assign(label=with_test_sets(frame))


def _files_digest(run: Location, direction: str) -> str:
    """Hash a direction's test files. The scores of earlier releases hold no hash of their text."""
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, digest in RunRecord.read(run).fingerprints.items():
        entry, _, language = key.partition(".test.")
        entries[entry][language] = digest
    own = (each for each in entries.values() if direction in map("-".join, permutations(each)))
    return cache_key(direction, [sorted(each.items()) for each in own])


def run_tables(runs: pandas.DataFrame, scores: pandas.DataFrame) -> list[Table]:
    steps, minutes = runs.steps.map("{:,}".format), runs.minutes.map("{:.1f}".format)
    cells = runs.assign(steps=steps, minutes=minutes).rename(columns=str.capitalize)
    tables = [Table("Runs", cells, "", 2)]
    if scores.groupby("direction").test_set.nunique().max() > 1:
        sets = scores.drop_duplicates(["label", "run"]).groupby("label", sort=False)
        cells = pandas.DataFrame(
            {"Column": label, "Runs": ", ".join(own.run), "Lines": f"{own.lines.max():,}"}
            for label, own in sets
        )
        tables.append(Table("Test sets", cells, "Scores on different test sets do not compare.", 2))
    # The uncased scores are what compares a model that writes case with one that does not.
    mixed = scores.signature.str.contains("refs:raw").nunique() > 1
    for metric, own in scores[~scores.metric.isin(UNCASED) | mixed].groupby("metric", sort=False):
        rows = [
            {"Run": name} | {cell.label: f"{cell.value:.2f}" for cell in each.itertuples()}
            for name, each in own.groupby("run", sort=False)
        ]
        signatures = dict.fromkeys(part for each in own.signature for part in each.split(" "))
        caption = " ".join(metric_notes(metric, [*signatures]))
        tables.append(Table(TITLES[metric], pandas.DataFrame(rows), caption))
    return tables
