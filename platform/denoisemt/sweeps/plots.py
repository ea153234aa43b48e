"""A sweep's plots, each as PNG and PDF. Bars and bands are one standard deviation over seeds."""

import warnings
from typing import Any

import matplotlib
import pandas
from matplotlib.figure import Figure

from denoisemt.base.storage.files import atomic
from denoisemt.base.storage.locations import Location
from denoisemt.sweeps.scores import SweepScores
from denoisemt.sweeps.trial_store import TrialStore

# Each plot shows only the best candidates.
MAX_ROWS = 20
MAX_CURVES = 10


def save_plots(store: TrialStore, results: SweepScores, folder: Location) -> list[str]:
    """Save the plots that there is data for, and return their names."""
    sampled = {key: axis for key, axis in store.space["axes"].items() if not axis["grid"]}
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = {}
        if len(results.scores):
            figures["scores"] = _scores(results, store.baseline)
        if len(results.curves):
            figures["curves"] = _curves(results, store.metric)
        if sampled and len(results.curves):
            figures["axes"] = _axes(results.trials, sampled, store.metric)
        for name, figure in figures.items():
            for suffix in ("png", "pdf"):
                with atomic(folder / f"{name}.{suffix}") as draft:
                    figure.savefig(draft, dpi=120, bbox_inches="tight")
    return list(figures)


def _best(trials: pandas.DataFrame, count: int) -> list[str]:
    means = trials.groupby("candidate", sort=False).score.mean().dropna()
    return list(means.index[means.index.isin(means.nlargest(count).index)])


def _scores(results: SweepScores, baseline: str) -> Figure:
    scores = results.test("sacrebleu")
    labels = [each for each in _best(results.trials, MAX_ROWS) if each in set(scores.candidate)]
    panels = scores.dropna(subset="label").groupby("direction", sort=False)
    figure = Figure((2.1 * len(panels), 1.0 + 0.32 * len(labels)))
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (direction, cells) in zip(row, panels, strict=True):
        cells = cells.set_index("candidate")
        if baseline in cells.index:
            axes.axvline(cells.value[baseline], color="0.7", linestyle=":")
        cells = cells.reindex(labels)
        axes.errorbar(cells.value, range(len(labels)), xerr=cells.sd.fillna(0), fmt="o", capsize=3)
        axes.set(title=direction, xlabel="test SacreBLEU")
    row[0].set_yticks(range(len(labels)), labels)
    row[0].set_ylim(len(labels) - 0.5, -0.5)
    return figure


def _curves(results: SweepScores, metric: str) -> Figure:
    figure = Figure((6, 3.6))
    axes, labels, lines = figure.subplots(), _best(results.trials, MAX_CURVES), []
    for label in labels:
        points = results.curves[results.curves.candidate == label].groupby("step").score
        mean, spread = points.mean(), points.std().fillna(0)
        lines += axes.plot(mean.index, mean, marker="o", markersize=3)
        axes.fill_between(mean.index, mean - spread, mean + spread, alpha=0.2)
    axes.set(xlabel="step", ylabel=metric)
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def _axes(trials: pandas.DataFrame, sampled: dict[str, Any], metric: str) -> Figure:
    figure = Figure((3 * len(sampled), 3))
    row = figure.subplots(1, len(sampled), sharey=True, squeeze=False)[0]
    for axes, (key, axis) in zip(row, sampled.items(), strict=True):
        values = trials[key]
        values = values if pandas.api.types.is_any_real_numeric_dtype(values) else values.map(str)
        for status, marker in (("finished", "o"), ("stopped", "x")):
            rows = trials.status == status
            if rows.any():
                axes.scatter(values[rows], trials.score[rows], marker=marker, label=status)
        if axis["log_uniform"]:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")  # the default labels need text.parse_math
            axes.tick_params("x", which="minor", labelbottom=False)
        axes.set_xlabel(key)
    row[0].set_ylabel(metric)
    if row[-1].collections:
        row[-1].legend()
    return figure
