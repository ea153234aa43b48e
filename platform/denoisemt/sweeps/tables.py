"""The tables of a sweep's report: a row for each candidate, with the spread over its seeds."""

from collections.abc import Iterator
from typing import Any

import pandas

from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.results import UNCASED
from denoisemt.evaluation.significance import LEVEL, METRICS
from denoisemt.evaluation.tables import TITLES, metric_notes
from denoisemt.sweeps.scores import MEAN, TEST, SweepScores
from denoisemt.sweeps.space import as_text
from denoisemt.sweeps.trial_store import TrialStore


def report_tables(store: TrialStore, results: SweepScores) -> list[Table]:
    failed = results.trials[results.trials.status == "failed"][["name", "cause"]]
    tables = [
        _summary(store, results),
        *(_by_direction(store, results, metric) for metric in (*METRICS, *UNCASED)),
        _decodings(results.scores, store.space["decoding_lines"]),
        Table("Failures", failed.set_axis(["Trial", "Cause"], axis=1), "", 2),
    ]
    return [table for table in tables if len(table.cells)]


def _summary(store: TrialStore, results: SweepScores) -> Table:
    means = results.test("bleu").query("direction == @MEAN").set_index("candidate")
    rows, roles = [], {"baseline": store.baseline, "best": store.best()}
    for label, trials in results.trials.groupby("candidate", sort=False):
        marks = ", ".join(role for role, holder in roles.items() if holder == label)
        counts, scores = trials.status.value_counts(), trials[trials.status != "failed"].score
        least, most = trials.steps.min(), trials.steps.max()
        row = {
            "Candidate": f"{label} ({marks})" if marks else label,
            "Method": trials.method.max(),
            "Trials": ", ".join(f"{count} {status}" for status, count in counts.items()),
            "Steps": f"{least:,}" + (f" to {most:,}" if most > least else ""),
            store.metric: _plus_minus(scores.mean(), scores.std()),
        }
        if label in means.index:
            test = means.loc[label]
            row["Test BLEU"] = _plus_minus(test["mean"], test.sd)
            row["Δ BLEU"] = _plus_minus(test.difference, test.error, "+")
        rows.append(row)
    changed = ", ".join(f"{key}={as_text(value)}" for key, value in store.changed.items())
    caption = [
        f"The job is {store.job}" + (f", with {changed}." if changed else "."),
        store.note,
        f"The best candidate has the highest {store.metric} among those whose trials all finished.",
        "Test BLEU is the mean of the trained directions. Δ BLEU is the difference from the "
        "baseline. ± is the standard deviation over seeds; for Δ BLEU it is the standard error.",
    ]
    return Table("Summary", pandas.DataFrame(rows), " ".join(filter(None, caption)), 2)


def _by_direction(store: TrialStore, results: SweepScores, metric: str) -> Table:
    rows = [
        {"Candidate": label} | {cell.label: _cell(cell) for cell in cells.itertuples()}
        for label, cells in results.test(metric).groupby("candidate", sort=False)
    ]
    return Table(TITLES[metric], pandas.DataFrame(rows), " ".join(_notes(store, results, metric)))


def _notes(store: TrialStore, results: SweepScores, metric: str) -> Iterator[str]:
    yield from metric_notes(metric, results.signatures)
    scores = results.test(metric)
    if scores.p.notna().any():
        which = "†" if (scores.p < LEVEL).any() else "None"
        yield f"{which} differs from the baseline at every seed (paired bootstrap, p < {LEVEL})."
    if scores.published.notna().any():
        paper, data = store.space["published"], "the same" if store.has_published_data else "other"
        yield f"In brackets: {paper['source']}, on {data} data ({paper['data']})."


def _decodings(scores: pandas.DataFrame, lines: int) -> Table:
    means = scores[(scores.set != TEST) & (scores.direction == MEAN) & scores.metric.isin(METRICS)]
    rows = [
        {"Candidate": label, "Decoding": name}
        | {TITLES[cell.metric]: _cell(cell) for cell in cells.itertuples()}
        for (label, name), cells in means.groupby(["candidate", "set"], sort=False)
    ]
    caption = f"The mean of the trained directions, on the first {lines:,} test lines of each."
    return Table("Decodings", pandas.DataFrame(rows), caption, 2)


def _cell(cell: Any) -> str:
    paper = "" if pandas.isna(cell.published) else f" ({cell.published:.2f})"
    return _plus_minus(cell.mean, cell.sd) + ("†" if cell.p < LEVEL else "") + paper


def _plus_minus(value: float, spread: float, sign: str = "") -> str:
    if pandas.isna(value):
        return ""
    return f"{value:{sign}.2f}" + ("" if pandas.isna(spread) else f" ± {spread:.2f}")
