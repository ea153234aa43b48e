"""sacreBLEU's paired bootstrap: would a difference hold on other sentences like these?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.metrics import lenient, standard_metrics

METRICS = ("bleu", "sacrebleu", "ter", "chrf")
LEVEL = 0.05


class Output(NamedTuple):
    """A model's translations of one direction."""

    hypotheses: list[str]
    references: list[list[str]]  # one or more sets
    raw: bool  # its standard scores are against the references as they are
    language: str = ""


@dataclass(frozen=True)
class Difference:
    direction: str
    metric: str
    first: float
    second: float
    difference: float  # the second less the first
    p: float
    better: str | None  # "first" or "second", if p is below the level

    @classmethod
    def of(cls, direction: str, metric: str, first: float, second: float, p: float) -> "Difference":
        better = "second" if (second > first) != (metric == "ter") else "first"
        return cls(
            direction, metric, first, second, second - first, p, better * (p < LEVEL) or None
        )


def paired_bootstrap(baseline: Output, others: Sequence[Output]) -> list[dict[str, float]]:
    """Each other's p, by metric, from 1,000 resamples. Only what is comparable is there."""
    found: list[dict[str, float]] = [{} for _ in others]
    paired = [n for n, each in enumerate(others) if each.references == baseline.references]
    alike = [n for n in paired if others[n].raw == baseline.raw]
    language = baseline.language

    def test(names: Sequence[str], metrics: Any, rows: list[int], standard: bool) -> None:
        texts = [each.hypotheses for each in (baseline, *(others[n] for n in rows))]
        references = baseline.references
        if not standard:
            texts = [lenient(lines, language) for lines in texts]
            references = [lenient(lines, language) for lines in references]
        elif not baseline.raw:
            references = [[*map(normalise, lines)] for lines in references]
        systems = [(str(number), text) for number, text in enumerate(texts)]
        _, results = PairedTest(list(systems), metrics, references, test_type="bs")()
        columns: list[Any] = list(results.values())[1:]
        for name, (first, *rest) in zip(names, columns, strict=True):
            for n, result in zip(rows, rest, strict=True):
                # sacreBLEU gives two equal outputs its lowest p.
                found[n][name] = 1.0 if result.score == first.score else float(result.p_value)

    if paired:
        test(METRICS[:1], {"BLEU": BLEU(tokenize="none", force=True)}, paired, standard=False)
    if alike:
        test(METRICS[1:], standard_metrics(language), alike, standard=True)
    return found
