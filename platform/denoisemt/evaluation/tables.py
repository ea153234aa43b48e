"""Turn scores into tables. Every table of scores is made by `score_table`, from `score_rows`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import pandas

from denoisemt.evaluation.formats import Best, Table, printable
from denoisemt.evaluation.results import UNCASED, DirectionScores, Sample
from denoisemt.evaluation.significance import LEVEL, Comparison

TITLES = {
    "sacrebleu": "SacreBLEU",
    "chrf": "chrF",
    "ter": "TER",
    "bleu": "BLEU",
    "chrfpp": "chrF++",
    "on_target": "On target",
    "length_ratio": "Length",
    "repetition_rate": "Repeats",
    "uncased_sacrebleu": "Uncased SacreBLEU",
    "uncased_chrf": "Uncased chrF",
    "uncased_ter": "Uncased TER",
}
MEAN = "mean"  # in place of a direction: the mean over the trained directions
NORMALISED = "Both sides are in lower case, without accents, and split at punctuation."
# The diffusion paper gives chrF and TER to one decimal.
_FORMATS = {
    "on_target": ".1%",
    "repetition_rate": ".1%",
    "uncased_chrf": ".1f",
    "uncased_ter": ".1f",
}


def score_rows(scores: Sequence[DirectionScores]) -> pandas.DataFrame:
    """Return a row for each direction and metric, then the means. Tables show labelled rows."""
    trained = [row for row in scores if not row.zero_shot]
    groups = [(row.direction, _label(row), [row]) for row in scores]
    if trained:
        label = MEAN if trained == scores else "mean of trained"
        groups.append((MEAN, label if trained[1:] else "", trained))
    cells = [
        (direction, label or None, metric, fmean(values), rows[0].signature)
        for direction, label, rows in groups
        for metric in TITLES
        if None not in (values := [getattr(row, metric) for row in rows])
    ]
    return pandas.DataFrame(cells, columns=["direction", "label", "metric", "value", "signature"])


def _label(row: DirectionScores) -> str:
    if row.via:
        return f"{row.direction} (via {row.via})"
    kind = "zero-resource" if row.zero_resource else "zero-shot"
    return f"{row.direction} ({kind})" if row.zero_shot else row.direction


def score_table(
    title: str,
    scores: pandas.DataFrame,
    rows: Mapping[str, str],
    column: str,
    rivals: Sequence[str] = ("label",),
) -> Table:
    """Arrange scores by the fields `rows`, which map to their headings, and by the field `column`.

    Of the cells that share their metric and the fields `rivals`, the best is marked.
    """
    scores = scores.dropna(subset="label")
    gain = scores.value.mask(scores.metric.str.endswith("ter"), -scores.value)
    groups = gain.groupby([scores[key] for key in (*rivals, "metric")])
    scores = scores.assign(best=(gain == groups.transform("max")) & (groups.transform("size") > 1))
    columns = dict.fromkeys(scores[column], "")
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for _, together in scores.groupby(next(iter(rows)), sort=False):
        for cell in together.to_dict("records"):
            names = {heading: cell[key] for key, heading in rows.items()}
            cells.setdefault((*names.values(),), names | columns)[cell[column]] = _cell(cell)
    return Table(title, [*cells.values()], text_columns=len(rows))


def _cell(cell: Mapping[str, Any]) -> str:
    form = _FORMATS.get(cell["metric"], ".2f")
    text = plus_minus(cell["value"], cell.get("sd", math.nan), form)
    text += "†" if cell.get("p", 1) < LEVEL else ""
    text += f" ({cell['published']:{form}})" if pandas.notna(cell.get("published")) else ""
    return Best(text) if cell["best"] else text


def plus_minus(value: float, spread: float, form: str = ".2f") -> str:
    if pandas.isna(value):
        return ""
    return f"{value:{form}}" + ("" if pandas.isna(spread) else f" ± {spread:{form.lstrip('+')}}")


def signature_lines(signatures: Iterable[str]) -> list[str]:
    """Return each metric's signature once, and the form of the references."""
    return [*dict.fromkeys(part for each in signatures for part in each.split(" "))]


def scores_markdown(scores: Sequence[DirectionScores]) -> str:
    """Return the table of one model's scores."""
    cells = score_rows(scores)
    cells = cells[~cells.metric.isin(UNCASED)].assign(title=cells.metric.map(TITLES))
    details = signature_lines(cells.signature)
    note = "BLEU ignores case and accents. The other scores are against the raw references."
    if "refs:normalised" in details:
        note = f"{NORMALISED} That is more lenient than scores against raw text."
    table = score_table("", cells, {"label": "Direction"}, "title")
    return table._replace(note=note, details=details).markdown()


def comparison_text(comparison: Comparison) -> str:
    rows = [
        ({"Direction": row.direction} if row.direction else {})  # plain files may have none
        | {"Metric": TITLES[row.metric], "First": f"{row.first:.2f}", "Second": f"{row.second:.2f}"}
        | {"Difference": f"{row.difference:+.2f}", "p": f"{row.p:.3f}", "Better": row.better or ""}
        for row in comparison
    ]
    note = (
        f"One is better if p < {LEVEL} in the paired bootstrap. That tests only these two models: "
        "another seed may train a better or a worse one."
    )
    parts = [Table("", rows, note, len(rows[0]) - 5).markdown()]
    for line in comparison.lines:
        heading = (
            f"The {line['better']} is better: {line['direction']} line {line['line']}, "
            f"chrF {line['first_chrf']:.1f} and {line['second_chrf']:.1f}"
        )
        parts.append(_sentence(heading, line, ("source", "reference", "first", "second")))
    return "\n\n".join(parts)


def first_samples(samples: Sequence[Sample]) -> list[Sample]:
    """Return one sample for each direction."""
    return [next(own) for _, own in groupby(samples, lambda each: each.direction)]


def samples_text(samples: Sequence[Sample]) -> str:
    return "\n\n".join(
        _sentence(
            f"{sample.direction}, line {sample.line}, sentence BLEU {sample.sentence_bleu:.1f}",
            vars(sample),
            ("input", "reference", "prediction"),
        )
        for sample in first_samples(samples)
    )


def _sentence(heading: str, texts: Mapping[str, Any], names: Sequence[str]) -> str:
    lines = [f"  {name:<12}{printable(texts[name])}" for name in names if texts[name] is not None]
    return "\n".join([" ".join(heading.split()), *lines])
