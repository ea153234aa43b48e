"""Report on a sweep, which may still be running, or on ordinary runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RUN_FILE, SWEEP_FILE
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import DEFAULT_ROOT, Location, lasting, resolved
from denoisemt.evaluation import formats
from denoisemt.sweeps.plots import save_plots
from denoisemt.sweeps.run_tables import read_runs, run_tables
from denoisemt.sweeps.scores import read_scores
from denoisemt.sweeps.status import update_statuses
from denoisemt.sweeps.tables import report_tables
from denoisemt.sweeps.trial_store import TrialStore


@dataclass(frozen=True)
class Report:
    folder: Location | None  # where its files are, if any were written
    best: str | None  # the candidate with the highest mean of the sweep's metric
    trials: pandas.DataFrame  # or the ordinary runs
    scores: pandas.DataFrame
    markdown: str
    latex: str
    csv: str


def make_report(given: Sequence[Location], output: Location | None) -> Report:
    folders = [*map(_find, given)]
    if sweeps := [folder for folder in folders if (folder / SWEEP_FILE).exists()]:
        if len(folders) > 1:
            raise InputError(f"{sweeps[0]} is a sweep; report on it alone, or name its trials")
        return write_report(sweeps[0], output)
    runs, scores = read_runs(folders)
    tables, scores = run_tables(runs, scores), scores.drop(columns="label")
    texts = formats.markdown("Test scores", tables), formats.latex(tables), formats.csv(scores)
    if output:
        for name, text in zip(("report.md", "report.tex", "scores.csv"), texts, strict=True):
            write_text(output / name, text)
    return Report(output, None, runs, scores, *texts)


def _find(given: Location) -> Location:
    """Return a sweep's or a run's folder, given its path or its name in the default `run.root`."""
    for folder in (given, lasting(DEFAULT_ROOT) / given) if isinstance(given, Path) else [given]:
        if (folder / SWEEP_FILE).exists() or (folder / RUN_FILE).exists():
            return resolved(folder)
    raise InputError(f"{given} is not a sweep's folder or a run's: no {SWEEP_FILE} or {RUN_FILE}")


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
