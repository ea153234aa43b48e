"""A sweep's report, from what its folder holds. The sweep may still be running."""

from dataclasses import dataclass

import pandas

from denoisemt.reports import formats, plots
from denoisemt.reports.ablation import Ablation
from denoisemt.storage.files import write_text
from denoisemt.storage.locations import Location
from denoisemt.sweeps.ledger import Ledger
from denoisemt.sweeps.scores import curves_frame, scores_frame, signatures, trials_frame
from denoisemt.sweeps.space import as_text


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
    ledger, output = Ledger.read(sweep), output or sweep / "report"
    space, best = ledger.space, ledger.best()
    baseline = space["baseline"] or next(iter(ledger.by_candidate()), "")
    trials = trials_frame(ledger)
    scores = scores_frame(sweep, ledger, baseline, output / ".bootstrap.json")

    changed = ", ".join(f"{key}={as_text(value)}" for key, value in ledger.changed.items())
    about = [f"The job is {ledger.job}" + (f", with {changed}." if changed else "."), ledger.note]
    source = ""
    if published := space["published"]:
        data = "the same data" if ledger.has_published_data else "other data"
        source = f"{published['source']}, on {data} ({published['data']})"
    ablation = Ablation(
        trials,
        scores,
        ledger.metric,
        baseline,
        best,
        source,
        space["decoding_lines"],
        signatures(sweep, ledger),
    )
    tables = ablation.tables(" ".join(filter(None, about)))
    drawn = [key for key, axis in space["axes"].items() if not axis["grid"]]
    logarithmic = {key: bool(space["axes"][key]["log_uniform"]) for key in drawn}
    figures = plots.save_all(ablation, curves_frame(sweep, ledger), logarithmic, output)

    markdown, latex = formats.markdown(sweep.name, tables), formats.latex(tables)
    scores = scores.drop(columns="label")
    csv = formats.csv(scores)
    pictures = "".join(f"\n![{name}]({name}.png)\n" for name in figures)
    write_text(output / "report.md", markdown + pictures)
    write_text(output / "report.tex", latex)
    write_text(output / "scores.csv", csv)
    write_text(output / "trials.csv", formats.csv(trials))
    return Report(output, best, trials, scores, markdown, latex, csv)
