"""The paper's Table I (scores) and Table III (samples)."""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

import pandas

from denoisemt.evaluation.results import DirectionScores, Sample

_COLUMNS = {"bleu": "BLEU", "sacrebleu": "SacreBLEU", "ter": "TER", "chrf": "chrF"}


def frame(rows: Sequence[DirectionScores] | Sequence[Sample]) -> pandas.DataFrame:
    return pandas.DataFrame([asdict(row) for row in rows])


def score_metrics(scores: Sequence[DirectionScores]) -> dict[str, float]:
    """Each score by direction, as `de-en/bleu`, and as `bleu` its mean over trained directions."""
    names = [*_COLUMNS, "on_target"]
    metrics = {f"{row.direction}/{name}": getattr(row, name) for row in scores for name in names}
    if trained := [row for row in scores if not row.zero_shot]:
        metrics |= {name: fmean(getattr(row, name) for row in trained) for name in names}
    return metrics


def scores_markdown(scores: Sequence[DirectionScores]) -> str:
    metrics = score_metrics(scores)
    labels = {f"{r.direction}/": r.direction + " (zero-shot)" * r.zero_shot for r in scores}
    if "bleu" in metrics:
        labels[""] = "mean of trained"
    table = pandas.DataFrame(
        {
            "Direction": label,
            **{title: metrics[prefix + name] for name, title in _COLUMNS.items()},
            "On target": metrics[f"{prefix}on_target"],
        }
        for prefix, label in labels.items()
    )
    signatures = dict.fromkeys(part for row in scores for part in row.signature.split(" "))
    return "\n".join(
        [
            table.to_markdown(index=False, floatfmt=("", *[".2f"] * len(_COLUMNS), ".1%")),
            "",
            "References are in lower case, without accents, and split at punctuation, as the",
            "output is. That is more lenient than scores against raw text. Signatures:",
            "",
            *(f"    {part}" for part in signatures),
        ]
    )


def samples_text(samples: Sequence[Sample]) -> str:
    def shown(text: str) -> str:
        # A corpus may hold characters that a terminal would obey.
        return "".join(character if character.isprintable() else " " for character in text)

    return "\n\n".join(
        f"{sample.direction}, line {sample.line}, sentence BLEU {sample.sentence_bleu:.1f}\n"
        f"  input       {shown(sample.input)}\n"
        f"  reference   {shown(sample.reference)}\n"
        f"  prediction  {shown(sample.prediction)}"
        for sample in samples
    )
