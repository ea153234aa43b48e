"""Format a run's scores and sample translations, and the differences between two runs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from statistics import fmean

import pandas

from denoisemt.evaluation.formats import printable
from denoisemt.evaluation.results import UNCASED, DirectionScores, Sample
from denoisemt.evaluation.significance import LEVEL, Difference

TITLES = {
    "bleu": "BLEU",
    "sacrebleu": "SacreBLEU",
    "ter": "TER",
    "chrf": "chrF",
    "chrfpp": "chrF++",
    "on_target": "On target",
    "length_ratio": "Length",
    "repetition_rate": "Repeats",
    "uncased_sacrebleu": "Uncased SacreBLEU",
    "uncased_ter": "Uncased TER",
    "uncased_chrf": "Uncased chrF",
}
_FORMATS = ("", ".2f", ".2f", ".2f", ".2f", ".2f", ".1%", ".2f", ".1%")
_NORMALISED = """References are in lower case, without accents, and split at punctuation, as the
output is. That is more lenient than scores against raw text. Signatures:"""
_RAW = """BLEU ignores case and accents. The other scores are against the raw references.
Signatures:"""


def frame(rows: Sequence[DirectionScores] | Sequence[Sample]) -> pandas.DataFrame:
    return pandas.DataFrame([asdict(row) for row in rows])


def score_metrics(scores: Sequence[DirectionScores]) -> dict[str, float]:
    """Return each score by direction (`de-en/bleu`), and its mean over trained ones (`bleu`)."""
    names = [name for name in TITLES if all(getattr(row, name) is not None for row in scores)]
    metrics = {f"{row.direction}/{name}": getattr(row, name) for row in scores for name in names}
    if trained := [row for row in scores if not row.zero_shot]:
        metrics |= {name: fmean(getattr(row, name) for row in trained) for name in names}
    return metrics


def scores_markdown(scores: Sequence[DirectionScores]) -> str:
    metrics = score_metrics(scores)
    labels = {f"{r.direction}/": direction_label(r) for r in scores}
    if "bleu" in metrics:
        labels[""] = "mean of trained"
    shown = {name: title for name, title in TITLES.items() if name not in UNCASED}
    table = pandas.DataFrame(
        {"Direction": label} | {title: metrics.get(prefix + name) for name, title in shown.items()}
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


def direction_label(row: DirectionScores) -> str:
    if row.via:
        return f"{row.direction} (via {row.via})"
    kind = "zero-resource" if row.zero_resource else "zero-shot"
    return f"{row.direction} ({kind})" if row.zero_shot else row.direction


def with_test_sets(scores: pandas.DataFrame) -> pandas.Series:
    """Return each row's `label`, with the number of its `test_set` if its direction has several."""
    sets = scores.groupby("direction").test_set
    numbers = sets.transform(lambda own: own.factorize()[0] + 1).astype(str)
    return scores.label.where(sets.transform("nunique") < 2, scores.label + ", test set " + numbers)


def metric_notes(metric: str, signatures: Sequence[str]) -> Iterator[str]:
    """Yield the sentences of a caption that say how a metric was computed."""
    if metric == "bleu":
        yield "Without case or accents, so more lenient than most published BLEU."
        return
    if metric in UNCASED:
        yield "Both sides are in lower case, without accents, and split at punctuation."
        return
    name = "BLEU" if metric == "sacrebleu" else TITLES[metric]
    own = [part for part in signatures if part.startswith(f"{name}|")]
    references = sorted(part for part in signatures if part.startswith("refs:"))
    yield f"{' '.join([*own, *references])}."
    if len(references) > 1:
        yield "Some rows are against raw references and some are not: compare on BLEU."


def differences_markdown(rows: Sequence[Difference]) -> str:
    table = pandas.DataFrame(
        {
            "Direction": row.direction,
            "Metric": TITLES[row.metric],
            "First": row.first,
            "Second": row.second,
            "Difference": row.difference,
            "p": row.p,
            "Better": row.better or "",
        }
        for row in rows
    )
    formats = "", "", ".2f", ".2f", "+.2f", ".3f", ""
    first = 0 if rows[0].direction else 1  # plain files may have no direction
    cells = table.iloc[:, first:].to_markdown(index=False, floatfmt=formats[first:])
    return (
        f"{cells}\n\nOne is better if p < {LEVEL} in the paired bootstrap. That tests only "
        "these two models:\nanother seed may train a better or a worse one."
    )


def samples_text(samples: Sequence[Sample]) -> str:
    """Show the first sample of each direction."""
    return "\n\n".join(
        f"{sample.direction}, line {sample.line}, sentence BLEU {sample.sentence_bleu:.1f}\n"
        f"  input       {printable(sample.input)}\n"
        f"  reference   {printable(sample.reference)}\n"
        f"  prediction  {printable(sample.prediction)}"
        for _, (sample, *_) in groupby(samples, lambda each: each.direction)
    )
