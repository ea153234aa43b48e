"""The tables of a sweep: a row for each candidate, with the spread over its seeds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas

from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.significance import LEVEL, METRICS
from denoisemt.evaluation.tables import TITLES

MEAN = "mean"  # over the trained directions
TEST = "test"  # the set of whole test files; a named decoding is another


@dataclass(frozen=True)
class Ablation:
    trials: pandas.DataFrame
    scores: pandas.DataFrame
    metric: str
    baseline: str
    best: str | None
    published: str  # whose figures are in brackets
    decoding_lines: int
    signatures: list[str]

    def tables(self, about: str) -> list[Table]:
        tables = [self._summary(about), *map(self._by_direction, METRICS), self._decodings()]
        failed = self.trials[self.trials.status == "failed"][["name", "cause"]]
        tables.append(Table("Failures", failed.set_axis(["Trial", "Cause"], axis=1), "", 2))
        return [table for table in tables if len(table.cells)]

    def test(self, metric: str) -> pandas.DataFrame:
        return self.scores[(self.scores.set == TEST) & (self.scores.metric == metric)]

    def _summary(self, about: str) -> Table:
        means = self.test("bleu").query("direction == @MEAN").set_index("candidate")
        rows = []
        for label, trials in self.trials.groupby("candidate", sort=False):
            roles = [("baseline", self.baseline), ("best", self.best)]
            marks = ", ".join(role for role, holder in roles if holder == label)
            counts, sound = trials.status.value_counts(), trials[trials.status != "failed"]
            least, most = trials.steps.min(), trials.steps.max()
            row = {
                "Candidate": f"{label} ({marks})" if marks else label,
                "Trials": ", ".join(f"{count} {status}" for status, count in counts.items()),
                "Steps": f"{least:,}" + (f" to {most:,}" if most > least else ""),
                self.metric: _spread(sound.score.mean(), sound.score.std()),
            }
            if label in means.index:
                test = means.loc[label]
                row["Test BLEU"] = _spread(test["mean"], test.sd)
                row["Less the baseline's"] = _spread(test.difference, test.error, "+")
            rows.append(row)
        caption = (
            f"{about} The best has the highest {self.metric}, with every trial finished. Test BLEU "
            "is the mean of the trained directions. ± is the standard deviation over seeds, and "
            "after a difference its standard error."
        )
        return Table("Summary", pandas.DataFrame(rows), caption)

    def _by_direction(self, metric: str) -> Table:
        scores = self.test(metric)
        rows = [
            {"Candidate": label} | {cell.label: _cell(cell) for cell in cells.itertuples()}
            for label, cells in scores.groupby("candidate", sort=False)
        ]
        return Table(TITLES[metric], pandas.DataFrame(rows), " ".join(self._notes(metric, scores)))

    def _notes(self, metric: str, scores: pandas.DataFrame) -> Iterator[str]:
        kinds = {part for part in self.signatures if part.startswith("refs:")}
        if metric == "bleu":
            yield "Without case or accents, so more lenient than most published BLEU."
        else:
            name = "BLEU" if metric == "sacrebleu" else TITLES[metric]
            own = [part for part in self.signatures if part.startswith(f"{name}|")]
            yield f"{' '.join([*own, *sorted(kinds)])}."
            if len(kinds) > 1:
                yield "Some rows are against raw references and some are not: compare on BLEU."
        if (scores.p < LEVEL).any():
            yield f"† differs from the baseline at every seed (paired bootstrap, p < {LEVEL})."
        elif scores.p.notna().any():
            yield f"None differs from the baseline at every seed (paired bootstrap, p < {LEVEL})."
        if scores.published.notna().any():
            yield f"In brackets: {self.published}."

    def _decodings(self) -> Table:
        means = self.scores[(self.scores.set != TEST) & (self.scores.direction == MEAN)]
        rows = [
            {"Candidate": label, "Decoding": name}
            | {TITLES[cell.metric]: _cell(cell) for cell in cells.itertuples()}
            for (label, name), cells in means.groupby(["candidate", "set"], sort=False)
        ]
        caption = f"The mean of the trained directions, on the first {self.decoding_lines:,} test "
        return Table("Decodings", pandas.DataFrame(rows), caption + "lines of each.", 2)


def _cell(cell: Any) -> str:
    paper = "" if pandas.isna(cell.published) else f" ({cell.published:.2f})"
    return _spread(cell.mean, cell.sd) + ("†" if cell.p < LEVEL else "") + paper


def _spread(value: float, spread: float, sign: str = "") -> str:
    if pandas.isna(value):
        return ""
    return f"{value:{sign}.2f}" + ("" if pandas.isna(spread) else f" ± {spread:.2f}")
