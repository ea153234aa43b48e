"""The paper's Table I (scores) and Table III (samples)."""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

import pandas

from denoisemt.evaluation.results import DirectionScores, Sample

_COLUMNS = {
    "bleu": "BLEU",
    "sacrebleu": "SacreBLEU",
    "ter": "TER",
    "chrf": "chrF",
    "on_target": "On target",
    "length_ratio": "Length",
    "repetition_rate": "Repeats",
}
_FORMATS = ("", ".2f", ".2f", ".2f", ".2f", ".1%", ".2f", ".1%")
_NORMALISED = """References are in lower case, without accents, and split at punctuation, as the
output is. That is more lenient than scores against raw text. Signatures:"""
_RAW = """BLEU ignores case and accents. SacreBLEU, TER and chrF are against the raw references.
Signatures:"""


def frame(rows: Sequence[DirectionScores] | Sequence[Sample]) -> pandas.DataFrame:
    return pandas.DataFrame([asdict(row) for row in rows])


def score_metrics(scores: Sequence[DirectionScores]) -> dict[str, float]:
    """Each score by direction, as `de-en/bleu`, and as `bleu` its mean over trained directions."""
    names = list(_COLUMNS)
    metrics = {f"{row.direction}/{name}": getattr(row, name) for row in scores for name in names}
    if trained := [row for row in scores if not row.zero_shot]:
        metrics |= {name: fmean(getattr(row, name) for row in trained) for name in names}
    return metrics


def scores_markdown(scores: Sequence[DirectionScores]) -> str:
    metrics = score_metrics(scores)
    labels = {f"{r.direction}/": _label(r) for r in scores}
    if "bleu" in metrics:
        labels[""] = "mean of trained"
    table = pandas.DataFrame(
        {
            "Direction": label,
            **{title: metrics[prefix + name] for name, title in _COLUMNS.items()},
        }
        for prefix, label in labels.items()
    )
    signatures = dict.fromkeys(part for row in scores for part in row.signature.split(" "))
    return "\n".join(
        [
            table.to_markdown(index=False, floatfmt=_FORMATS),
            "",
            _NORMALISED if "refs:normalised" in signatures else _RAW,
            "",
            *(f"    {part}" for part in signatures),
        ]
    )


def _label(row: DirectionScores) -> str:
    if row.via:
        return f"{row.direction} (via {row.via})"
    kind = "zero-resource" if row.zero_resource else "zero-shot"
    return f"{row.direction} ({kind})" if row.zero_shot else row.direction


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
