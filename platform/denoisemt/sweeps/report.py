"""Write a sweep's report from what its folder holds. The sweep may still be running."""

from dataclasses import dataclass

import pandas

from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import formats
from denoisemt.sweeps.plots import save_plots
from denoisemt.sweeps.scores import read_scores
from denoisemt.sweeps.status import update_statuses
from denoisemt.sweeps.tables import report_tables
from denoisemt.sweeps.trial_store import TrialStore


@dataclass(frozen=True)
class Report:
    folder: Location  # where its files are
    best: str | None  # the candidate with the highest mean of the sweep's metric
    trials: pandas.DataFrame
    scores: pandas.DataFrame
    markdown: str
    latex: str
    csv: str


def write_report(sweep: Location, output: Location | None = None) -> Report:
    store, output = TrialStore.read(sweep), output or sweep / "report"
    update_statuses(sweep, store)
    results = read_scores(sweep, store, output / ".bootstrap.json")
    tables, scores = report_tables(store, results), results.scores.drop(columns="label")
    markdown, latex = formats.markdown(sweep.name, tables), formats.latex(tables)
    pictures = "".join(f"\n![{name}]({name}.png)\n" for name in save_plots(store, results, output))
    write_text(output / "report.md", markdown + pictures)
    write_text(output / "report.tex", latex)
    write_text(output / "scores.csv", csv := formats.csv(scores))
    write_text(output / "trials.csv", formats.csv(results.trials))
    return Report(output, store.best(), results.trials, scores, markdown, latex, csv)
