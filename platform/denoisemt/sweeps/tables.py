"""The tables of a report: a row for each candidate or run, with the spread over seeds."""

from collections.abc import Iterator

import pandas

from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.results import LEADING, UNCASED
from denoisemt.evaluation.significance import LEVEL
from denoisemt.evaluation.tables import (
    MEAN,
    NORMALISED,
    TITLES,
    plus_minus,
    score_table,
    signature_lines,
)
from denoisemt.sweeps.published import Published, find_published
from denoisemt.sweeps.scores import TEST, SweepScores, mixes_case
from denoisemt.sweeps.space import as_text
from denoisemt.sweeps.trial_store import TrialStore


def sweep_tables(store: TrialStore, results: SweepScores) -> list[Table]:
    scores, paper = results.scores, find_published(store.space["published"])
    decoded = scores[(scores.set != TEST) & (scores.direction == MEAN)]
    decoded = decoded.assign(label=MEAN, title=decoded.metric.map(TITLES))
    rows = {"candidate": "Candidate", "set": "Decoding"}
    lines = store.space["decoding_lines"]
    note = f"The mean of the trained directions, on the first {lines:,} test lines of each."
    failed = [
        {"Trial": x.name, "Cause": x.cause or ""} for x in store.trials if x.status == "failed"
    ]
    tables = [
        _summary(store, results),
        *metric_tables(scores[scores.set == TEST], "Candidate", paper),
        score_table("Decodings", decoded, rows, "title")._replace(note=note),
        Table("Failures", failed, "", 2),
    ]
    return [table for table in tables if table.rows]


def metric_tables(
    scores: pandas.DataFrame, heading: str, paper: Published | None = None
) -> Iterator[Table]:
    """Yield a table for each metric, with a column for each direction."""
    for metric, own in scores.groupby("metric", sort=False):
        notes, details = [], []
        if metric == "bleu":
            notes.append("Without case or accents, so more lenient than most published BLEU.")
        elif metric in UNCASED:
            notes.append(NORMALISED)
        else:
            name = "BLEU" if metric == "sacrebleu" else TITLES[metric]
            details = [
                x for x in signature_lines(own.signature) if x.startswith((f"{name}|", "refs"))
            ]
            if mixes_case(own):
                notes.append("Some rows are against raw references and some are not.")
        if (own.p < LEVEL).any():
            notes.append(
                f"† differs from the baseline at every seed (paired bootstrap, p < {LEVEL})."
            )
        if paper and own.published.notna().any():
            same = ", with the same test text" if paper.same_data else ""
            notes.append(f"In brackets: {paper.source}, on {paper.data}{same}.")
        table = score_table(TITLES[metric], own, {"candidate": heading}, "label")
        yield table._replace(note=" ".join(notes), details=details)


def _summary(store: TrialStore, results: SweepScores) -> Table:
    """Rank the candidates by the score that MLflow has as `sweep/score`."""
    shown = UNCASED if mixes_case(results.scores) else LEADING
    means = pandas.concat(map(results.test, shown)).query(f"direction == '{MEAN}'")
    trials = results.trials.assign(
        score=results.trials.score.mask(results.trials.status == "failed")
    )
    ranked = trials.groupby("candidate", sort=False).score.mean()
    rows, roles = [], {"baseline": store.baseline, "best": store.best()}
    for label in ranked.sort_values(ascending=False, kind="stable").index:
        marks = ", ".join(role for role, holder in roles.items() if holder == label)
        own, tested = trials[trials.candidate == label], means[means.candidate == label]
        row = {
            "Candidate": f"{label} ({marks})" if marks else label,
            "Method": own.method.max(),
            "Trials": ", ".join(f"{n} {status}" for status, n in own.status.value_counts().items()),
            "Steps": span(own.steps, ","),
            f"Best {store.metric}": plus_minus(own.score.mean(), own.score.std()),
        }
        row |= {
            TITLES[cell.metric]: plus_minus(cell.value, cell.sd) for cell in tested.itertuples()
        }
        for cell in tested[:1].itertuples():
            row[f"Δ {TITLES[cell.metric]}"] = plus_minus(cell.difference, cell.error, "+.2f")
        rows.append(row)
    note = (
        f"{store.note} The best candidate has the highest {store.metric} among those whose trials "
        "all finished. Test scores are means of the trained directions, and Δ is the difference "
        "from the baseline. ± is the standard deviation over seeds; for Δ it is the standard error."
    )
    changed = [f"{key}={as_text(value)}" for key, value in store.changed.items()]
    return Table("Summary", rows, note.strip(), 2, [" ".join([f"job={store.job}", *changed])])


def span(values: pandas.Series, form: str) -> str:
    """Write the least and the greatest value, or one if they look the same."""
    return " to ".join(dict.fromkeys(f"{each:{form}}" for each in (values.min(), values.max())))
