"""Test a difference in scores with sacreBLEU's paired bootstrap, on 1,000 resamples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.metrics import (
    lenient,
    normalised_bleu,
    scored_as,
    standard_metrics,
    standard_scores,
    without_blanks,
)
from denoisemt.evaluation.ter import warn_of_slow_lines

METRICS = ("bleu", "sacrebleu", "ter", "chrf")
LEVEL = 0.05  # of significance


class Output(NamedTuple):
    """A model's translations of one direction."""

    hypotheses: list[str]
    references: list[list[str]]  # one or more sets
    raw: bool  # whether sacreBLEU scores it against raw references, or normalised ones
    language: str = ""
    tokenize: str | None = None  # sacreBLEU's tokenizer, if not the language's own

    @property
    def form(self) -> object:
        """Only `bleu` can compare outputs of different forms."""
        return self.raw, self.tokenize

    @property
    def standard_references(self) -> list[list[str]]:
        return [each if self.raw else [*map(normalise, each)] for each in self.references]

    def scores(self) -> dict[str, Any]:
        lines, language = self.hypotheses, self.language
        standard = standard_scores(
            lines, *self.standard_references, language=language, tokenize=self.tokenize
        )
        return vars(standard) | {
            "bleu": normalised_bleu(lines, *self.references, language=language)
        }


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
        better = "second" if (second > first) != (metric == "ter") else "first"
        winner = better if p < LEVEL else None
        return cls(direction, metric, first, second, second - first, p, winner)


def paired_bootstrap(baseline: Output, others: Sequence[Output]) -> list[dict[str, float]]:
    """Return each other output's p-values by metric, leaving out any that are not comparable."""
    p_values: list[dict[str, float]] = [{} for _ in others]
    paired = [n for n, each in enumerate(others) if each.references == baseline.references]
    same_form = [n for n in paired if others[n].form == baseline.form]
    outputs = [each.hypotheses for each in (*others, baseline)]
    language = scored_as(baseline.language, baseline.references[0])

    def test(names: Sequence[str], metrics: Any, rows: list[int], texts: Any, refs: Any) -> None:
        systems = [(str(n), texts[n]) for n in (-1, *rows)]  # the baseline first
        _, results = PairedTest(systems, metrics, without_blanks(refs), test_type="bs")()
        columns: list[Any] = list(results.values())[1:]
        for name, (first, *rest) in zip(names, columns, strict=True):
            for n, result in zip(rows, rest, strict=True):
                # sacreBLEU gives two equal outputs its lowest p-value.
                p_values[n][name] = 1.0 if result.score == first.score else float(result.p_value)

    if paired:
        texts, refs = ([lenient(x, language) for x in xs] for xs in (outputs, baseline.references))
        test(METRICS[:1], {"BLEU": BLEU(tokenize="none", force=True)}, paired, texts, refs)
    if same_form:
        refs = baseline.standard_references
        warn_of_slow_lines(*(outputs[n] for n in (-1, *same_form)), *refs)
        test(METRICS[1:], standard_metrics(language, baseline.tokenize), same_form, outputs, refs)
    return p_values
