"""Compare two models' translations: by sacreBLEU's paired bootstrap, and line by line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from denoisemt.data.normalisation import normalise
from denoisemt.evaluation import metrics
from denoisemt.evaluation.results import LEADING
from denoisemt.evaluation.ter import warn_of_slow_lines

METRICS = (*LEADING, "bleu")
LEVEL = 0.05  # of significance


class Output(NamedTuple):
    """A model's translations of one direction."""

    hypotheses: list[str]
    references: list[list[str]]  # one or more sets
    raw: bool  # whether sacreBLEU scores it against raw references, or normalised ones
    language: str = ""
    tokenize: str | None = None  # sacreBLEU's tokenizer, if not the language's own
    sources: list[str] | None = None

    @property
    def form(self) -> object:
        """Only `bleu` can compare outputs of different forms."""
        return self.raw, self.tokenize

    @property
    def standard_references(self) -> list[list[str]]:
        return [each if self.raw else [*map(normalise, each)] for each in self.references]

    def sentences(self, direction: str, *, uncased: bool = False) -> pandas.DataFrame:
        """Return a row for each line that has a reference, with its translation's chrF."""
        lines, uncased = self.hypotheses[: len(self.references[0])], uncased or not self.raw
        scores = metrics.sentence_scores(
            lines, *self.references, language=self.language, uncased=uncased
        )
        columns = {  # MLflow's side-by-side view joins on the first, and shows the second
            "source": self.sources,
            "translation": lines,
            "reference": self.references[0],
            "chrf": [each.chrf for each in scores],
            "direction": direction,
            "line": [each.line for each in scores],
        }
        return pandas.DataFrame(columns)[[*map(any, zip(*self.references, strict=True))]]


@dataclass(frozen=True)
class Difference:
    direction: str
    metric: str
    first: float
    second: float
    difference: float  # second - first
    p: float
    better: str | None  # "first" or "second", if p is below the level

    @classmethod
    def of(cls, direction: str, metric: str, first: float, second: float, p: float) -> "Difference":
        p = 1.0 if first == second else p  # sacreBLEU gives two equal outputs its lowest p-value
        better = "second" if (second > first) != (metric == "ter") else "first"
        return cls(
            direction, metric, first, second, second - first, p, better if p < LEVEL else None
        )


class Comparison(list[Difference]):
    """A row for each direction and metric. `lines` are those on which the two differ most."""

    lines: list[dict[str, Any]]


def compare_outputs(pairs: Mapping[str, Sequence[Output]], show: int) -> Comparison:
    """Compare two outputs in each direction, and find the `show` lines that each wins by most."""
    rows, frames = Comparison(), []
    for direction, (first, second) in pairs.items():
        rows += paired_bootstrap(first, [second], direction)[0]
        if show:
            uncased = first.raw != second.raw
            a, b = (each.sentences(direction, uncased=uncased) for each in (first, second))
            both = a.assign(first=a.translation, second=b.translation)
            frames.append(both.assign(first_chrf=a.chrf, second_chrf=b.chrf))
    rows.lines = []
    for better, other in (("first", "second"), ("second", "first")) if show else ():
        lines = pandas.concat(frames, ignore_index=True).drop(columns=["translation", "chrf"])
        gains = (lines[f"{better}_chrf"] - lines[f"{other}_chrf"]).nlargest(show)
        rows.lines += lines.loc[gains.index[gains > 0]].assign(better=better).to_dict("records")
    return rows


def paired_bootstrap(
    baseline: Output, others: Sequence[Output], direction: str = ""
) -> list[list[Difference]]:
    """Test each other output on 1,000 resamples, by the metrics that can compare it."""
    found: list[dict[str, Difference]] = [{} for _ in others]
    paired = [n for n, each in enumerate(others) if each.references == baseline.references]
    same_form = [n for n in paired if others[n].form == baseline.form]
    outputs = [each.hypotheses for each in (*others, baseline)]
    language = metrics.scored_as(baseline.language, baseline.references[0])

    def test(names: Sequence[str], scorers: Any, rows: list[int], texts: Any, refs: Any) -> None:
        systems = [(str(n), texts[n]) for n in (-1, *rows)]  # the baseline first
        _, results = PairedTest(systems, scorers, metrics.without_blanks(refs), test_type="bs")()
        columns: list[Any] = list(results.values())[1:]
        for name, (first, *rest) in zip(names, columns, strict=True):
            for n, each in zip(rows, rest, strict=True):
                p = float(each.p_value)
                found[n][name] = Difference.of(direction, name, first.score, each.score, p)

    if paired:
        sides = outputs, baseline.references
        texts, refs = ([metrics.lenient(each, language) for each in side] for side in sides)
        test(["bleu"], {"BLEU": BLEU(tokenize="none", force=True)}, paired, texts, refs)
    if same_form:
        refs = baseline.standard_references
        warn_of_slow_lines(*(outputs[n] for n in (-1, *same_form)), *refs)
        scorers = metrics.standard_metrics(language, baseline.tokenize)
        test(["sacrebleu", "ter", "chrf"], scorers, same_form, outputs, refs)
    return [[each[name] for name in METRICS if name in each] for each in found]
