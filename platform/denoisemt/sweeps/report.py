"""Report on a sweep, which may still be running, or on ordinary runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RUN_FILE, SWEEP_FILE, RunFolder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import DEFAULT_ROOT, Location, lasting, resolved
from denoisemt.evaluation import formats
from denoisemt.evaluation.scoring import current_results
from denoisemt.evaluation.tables import MEAN
from denoisemt.sweeps import scores as reading
from denoisemt.sweeps.plots import save_plots
from denoisemt.sweeps.status import update_statuses
from denoisemt.sweeps.tables import metric_tables, sweep_tables
from denoisemt.sweeps.trial_store import TrialStore

STATISTICS = ["mean", "sd", "seeds", "difference", "error", "p", "published", "test_set"]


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
    folders = [*dict.fromkeys(map(_find, given))]
    if sweeps := [folder for folder in folders if (folder / SWEEP_FILE).exists()]:
        if len(folders) > 1:
            raise InputError(f"{sweeps[0]} is a sweep; report on it alone, or name its trials")
        return write_report(sweeps[0], output)
    for folder in folders:
        if not ((results := current_results(RunFolder(folder).evaluation())) and results.scores):
            raise InputError(f"{folder} has no test scores; `denoisemt evaluate RUN` makes them")
    unique = len({folder.name for folder in folders}) == len(folders)
    runs = [reading.Scored(folder.name if unique else str(folder), folder) for folder in folders]
    trials = pandas.DataFrame(
        {"run": name, "method": reading.method_of(folder), **reading.training_time(folder)}
        for name, folder, *_ in runs
    )
    rows = [
        {"Run": x.run, "Method": x.method, "Steps": f"{x.steps:,}", "Minutes": f"{x.minutes:.1f}"}
        for x in trials.itertuples()
    ]
    scores = reading.shown_metrics(reading.read_scores(runs), "chrfpp")
    scores = scores[scores.direction != MEAN]  # the runs may have trained different directions
    tables = [formats.Table("Runs", rows, "", 2), *metric_tables(scores, "Run")]
    scores = scores.rename(columns={"candidate": "run"})
    scores = scores[["run", "direction", "metric", "value", "signature", "test_set"]]
    return Report(output, None, trials, scores, *_write("Test scores", tables, scores, output))


def _find(given: Location) -> Location:
    """Return a sweep's or a run's folder, given its path or its name in the default `run.root`."""
    for folder in (given, lasting(DEFAULT_ROOT) / given) if isinstance(given, Path) else [given]:
        if (folder / SWEEP_FILE).exists() or (folder / RUN_FILE).exists():
            return resolved(folder)
    raise InputError(f"{given} is not a sweep's folder or a run's: no {SWEEP_FILE} or {RUN_FILE}")


def write_report(sweep: Location, output: Location | None = None) -> Report:
    store, output = TrialStore.read(sweep), output or sweep / "report"
    update_statuses(sweep, store)
    results = reading.read_sweep(sweep, store, output / ".bootstrap.json")
    scores = results.scores.rename(columns={"value": "mean"})
    scores = scores[["candidate", *reading.CELL, *STATISTICS]]
    pictures = "".join(f"\n![{name}]({name}.png)\n" for name in save_plots(store, results, output))
    texts = _write(sweep.name, sweep_tables(store, results), scores, output, pictures)
    write_text(output / "trials.csv", formats.csv(results.trials))
    return Report(output, store.best(), results.trials, scores, *texts)


def _write(
    title: str,
    tables: list[formats.Table],
    scores: pandas.DataFrame,
    output: Location | None,
    pictures: str = "",
) -> tuple[str, str, str]:
    """Return the report as Markdown, LaTeX and CSV, and write it if there is an `output`."""
    markdown, csv = formats.markdown(title, tables), formats.csv(scores)
    latex = formats.latex({f"{title} {each.title.replace('+', 'p')}": each for each in tables})
    if output:
        write_text(output / "report.md", markdown + pictures)
        write_text(output / "report.tex", latex)
        write_text(output / "scores.csv", csv)
    return markdown, latex, csv
