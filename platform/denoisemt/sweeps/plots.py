"""A sweep's plots, each as PNG and PDF. Bars and bands are one standard deviation over seeds."""

import warnings
from collections.abc import Mapping

import matplotlib
import pandas
from matplotlib.figure import Figure

from denoisemt.base.storage.files import atomic
from denoisemt.base.storage.locations import Location
from denoisemt.sweeps.ablation import Ablation

MOST_SHOWN = 20  # candidates, the best of them
MOST_CURVES = 10


def save_all(
    ablation: Ablation, curves: pandas.DataFrame, drawn: Mapping[str, bool], folder: Location
) -> list[str]:
    """`drawn` says of each axis that is drawn if it is logarithmic. Returns the plots' names."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = {}
        if len(ablation.scores):
            figures["scores"] = _scores(ablation)
        if len(curves):
            figures["curves"] = _curves(ablation, curves)
        if drawn and len(curves):
            figures["axes"] = _axes(ablation, drawn)
        for name, figure in figures.items():
            for suffix in ("png", "pdf"):
                with atomic(folder / f"{name}.{suffix}") as draft:
                    figure.savefig(draft, dpi=120, bbox_inches="tight")
    return list(figures)


def _leading(ablation: Ablation, count: int) -> list[str]:
    means = ablation.trials.groupby("candidate", sort=False).score.mean().dropna()
    return list(means.index[means.index.isin(means.nlargest(count).index)])


def _scores(ablation: Ablation) -> Figure:
    scores = ablation.test("bleu")
    labels = [label for label in _leading(ablation, MOST_SHOWN) if label in set(scores.candidate)]
    panels = scores.groupby("direction", sort=False)
    figure = Figure((2.1 * len(panels), 1.0 + 0.32 * len(labels)))
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (direction, cells) in zip(row, panels, strict=True):
        cells = cells.set_index("candidate")
        if ablation.baseline in cells.index:
            axes.axvline(cells["mean"][ablation.baseline], color="0.7", linestyle=":")
        cells = cells.reindex(labels)
        axes.errorbar(
            cells["mean"], range(len(labels)), xerr=cells.sd.fillna(0), fmt="o", capsize=3
        )
        axes.set(title=direction, xlabel="test BLEU")
    row[0].set_yticks(range(len(labels)), labels)
    row[0].set_ylim(len(labels) - 0.5, -0.5)
    return figure


def _curves(ablation: Ablation, curves: pandas.DataFrame) -> Figure:
    figure = Figure((6, 3.6))
    axes, labels, lines = figure.subplots(), _leading(ablation, MOST_CURVES), []
    for label in labels:
        points = curves[curves.candidate == label].groupby("step").score
        mean, spread = points.mean(), points.std().fillna(0)
        lines += axes.plot(mean.index, mean, marker="o", markersize=3)
        axes.fill_between(mean.index, mean - spread, mean + spread, alpha=0.2)
    axes.set(xlabel="step", ylabel=ablation.metric)
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _axes(ablation: Ablation, drawn: Mapping[str, bool]) -> Figure:
    figure = Figure((3 * len(drawn), 3))
    row = figure.subplots(1, len(drawn), sharey=True, squeeze=False)[0]
    for axes, (key, logarithmic) in zip(row, drawn.items(), strict=True):
        values = ablation.trials[key]
        values = values if pandas.api.types.is_any_real_numeric_dtype(values) else values.map(str)
        for status, marker in (("finished", "o"), ("stopped", "x")):
            rows = ablation.trials.status == status
            if rows.any():
                axes.scatter(values[rows], ablation.trials.score[rows], marker=marker, label=status)
        if logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")  # the default labels are mathematics
            axes.tick_params("x", which="minor", labelbottom=False)
        axes.set_xlabel(key)
    row[0].set_ylabel(ablation.metric)
    if row[-1].collections:
        row[-1].legend()
    return figure
