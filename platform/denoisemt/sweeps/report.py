"""A sweep's report, from what its folder holds. The sweep may still be running."""

from dataclasses import dataclass

import pandas

from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import formats
from denoisemt.sweeps import plots
from denoisemt.sweeps.ablation import Ablation
from denoisemt.sweeps.scores import curves_frame, scores_frame, signatures, trials_frame
from denoisemt.sweeps.space import as_text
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
    trial_store, output = TrialStore.read(sweep), output or sweep / "report"
    space, best = trial_store.space, trial_store.best()
    baseline = space["baseline"] or next(iter(trial_store.by_candidate()), "")
    trials = trials_frame(trial_store)
    scores = scores_frame(sweep, trial_store, baseline, output / ".bootstrap.json")

    changed = ", ".join(f"{key}={as_text(value)}" for key, value in trial_store.changed.items())
    about = [
        f"The job is {trial_store.job}" + (f", with {changed}." if changed else "."),
        trial_store.note,
    ]
    source = ""
    if published := space["published"]:
        data = "the same data" if trial_store.has_published_data else "other data"
        source = f"{published['source']}, on {data} ({published['data']})"
    ablation = Ablation(
        trials,
        scores,
        trial_store.metric,
        baseline,
        best,
        source,
        space["decoding_lines"],
        signatures(sweep, trial_store),
    )
    tables = ablation.tables(" ".join(filter(None, about)))
    drawn = [key for key, axis in space["axes"].items() if not axis["grid"]]
    logarithmic = {key: bool(space["axes"][key]["log_uniform"]) for key in drawn}
    figures = plots.save_all(ablation, curves_frame(sweep, trial_store), logarithmic, output)

    markdown, latex = formats.markdown(sweep.name, tables), formats.latex(tables)
    scores = scores.drop(columns="label")
    csv = formats.csv(scores)
    pictures = "".join(f"\n![{name}]({name}.png)\n" for name in figures)
    write_text(output / "report.md", markdown + pictures)
    write_text(output / "report.tex", latex)
    write_text(output / "scores.csv", csv)
    write_text(output / "trials.csv", formats.csv(trials))
    return Report(output, best, trials, scores, markdown, latex, csv)
