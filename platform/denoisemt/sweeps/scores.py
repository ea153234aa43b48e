"""Read a sweep's trials and scores into data frames, and aggregate the scores over seeds."""

import json
import logging
from typing import Any, NamedTuple

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Document
from denoisemt.base.storage.files import write_json
from denoisemt.base.storage.locations import Location, uri_of
from denoisemt.evaluation.results import UNCASED, Results
from denoisemt.evaluation.significance import METRICS, paired_bootstrap
from denoisemt.evaluation.tables import direction_label, score_metrics, with_test_sets
from denoisemt.models.registry import method_title
from denoisemt.runs.comparison import read_outputs
from denoisemt.sweeps.trial_store import Trial, TrialStore
from denoisemt.training.history import History

MEAN = "mean"  # in the column `direction`: the mean over the trained directions
TEST = "test"  # in the column `set`: the whole test files, as opposed to a named decoding
CELL = ["set", "direction", "metric"]
COLUMNS = ["mean", "sd", "seeds", "difference", "error", "p", "published"]

log = logging.getLogger(__name__)


class SweepScores(NamedTuple):
    trials: pandas.DataFrame
    curves: pandas.DataFrame  # the sweep's metric, by candidate and step
    scores: pandas.DataFrame  # by candidate, set, direction and metric, over finished trials
    signatures: list[str]  # sacreBLEU's

    def test(self, metric: str) -> pandas.DataFrame:
        return self.scores[(self.scores.set == TEST) & (self.scores.metric == metric)]


def read_scores(folder: Location, store: TrialStore, p_value_cache: Location) -> SweepScores:
    kept = ("name", "candidate", "seed", "status", "steps", "score", "cause")
    trials = [
        {key: getattr(trial, key) for key in kept} | trial.values | _method(folder / trial.name)
        for trial in store.trials
    ]
    points = [
        (trial.candidate, record["step"], record[store.metric])
        for trial in store.trials
        for record in History(folder / trial.name).read_new()
        if record["step"] and store.metric in record
    ]
    finished = [trial for trial in store.trials if trial.status == "finished"]
    p_values = _p_values(folder, finished, store.baseline, p_value_cache)
    rows, signatures = [], []
    for trial in finished:
        for name, output in [(TEST, "test"), *trial.decodings.items()]:
            if not (results := Results.read(RunFolder(folder / trial.name).evaluation(output))):
                raise InputError(f"{folder / trial.name} has lost its scores; run the sweep again")
            signatures += [part for row in results.scores for part in row.signature.split(" ")]
            tested = p_values.get(trial.name, {}) if name == TEST else {}
            rows += [(trial.candidate, trial.seed, name, *cell) for cell in _cells(results, tested)]
    columns = ["candidate", "seed", *CELL, "label", "test_set", "value", "p"]
    by_seed = pandas.DataFrame(rows, columns=columns)
    # The uncased scores are listed only to stand beside a paper's.
    figures = (store.space["published"] or {}).get("scores", {}).values()
    by_seed = by_seed[by_seed.metric.isin([*METRICS, *(name for each in figures for name in each)])]
    return SweepScores(
        pandas.DataFrame(trials, columns=None if trials else kept).astype({"score": float}),
        pandas.DataFrame(points, columns=["candidate", "step", "score"]),
        _over_seeds(by_seed.astype({"value": float, "p": float}), store),
        list(dict.fromkeys(signatures)),
    )


def _method(trial: Location) -> dict[str, str]:
    config = RunFolder(trial).config  # A trial has none until it starts.
    return {"method": method_title(Document.read(config).tree["method"]) if config.exists() else ""}


def _cells(results: Results, p_values: dict[str, Any]) -> list[tuple[Any, ...]]:
    values = score_metrics(results.scores)
    directions = [(r.direction, direction_label(r), f"{r.direction}/") for r in results.scores]
    texts = {row.direction: results.texts.get(row.direction) for row in results.scores}
    trained = sorted(filter(None, (texts[r.direction] for r in results.scores if not r.zero_shot)))
    texts[MEAN] = " ".join(trained) or None
    return [
        (way, metric, label, texts[way], values[prefix + metric], p_values.get(way, {}).get(metric))
        for way, label, prefix in [*directions, (MEAN, MEAN, "")]
        for metric in (*METRICS, *UNCASED)
        if prefix + metric in values
    ]


def _over_seeds(by_seed: pandas.DataFrame, store: TrialStore) -> pandas.DataFrame:
    baseline = by_seed[by_seed.candidate == store.baseline].set_index(["seed", *CELL]).value
    by_seed = by_seed.join(baseline.rename("baseline"), on=["seed", *CELL])
    by_seed["above"] = (by_seed.value > by_seed.baseline).where(by_seed.p.notna()).astype(float)
    scores = by_seed.groupby(["candidate", *CELL], sort=False, as_index=False).agg(
        label=("label", "first"),
        test_set=("test_set", "first"),
        mean=("value", "mean"),
        sd=("value", "std"),
        seeds=("value", "size"),
        p=("p", "max"),
        signs=("above", "nunique"),
    )
    # A difference is significant only if it has the same sign at every seed.
    scores["p"] = scores.p.mask(scores.signs > 1, 1.0)
    scores["variance"] = scores.sd**2 / scores.seeds
    differs = scores.candidate != store.baseline
    base = scores[~differs].set_index(CELL)[["mean", "variance", "test_set"]]
    scores = scores.join(base.add_suffix("_base"), on=CELL)
    # Candidates may have other test text. Trials of earlier releases hold no hash of theirs.
    known = scores.test_set.notna()
    differs &= (scores.test_set == scores.test_set_base) | ~known | scores.test_set_base.isna()
    scores["label"] = with_test_sets(scores[known & (scores.set == TEST)]).combine_first(
        scores.label
    )
    scores["difference"] = (scores["mean"] - scores.mean_base).where(differs)
    scores["error"] = ((scores.variance + scores.variance_base) ** 0.5).where(differs)

    published = (store.space["published"] or {}).get("scores", {})
    figures = [
        published.get(row.candidate, {}).get(row.metric, {}).get(row.direction)
        for row in scores.itertuples()
    ]
    scores["published"] = pandas.Series(figures, dtype=float).where(scores.set == TEST)
    return scores[["candidate", *CELL, "label", *COLUMNS]]


def _p_values(
    folder: Location, trials: list[Trial], baseline: str, cache: Location
) -> dict[str, Any]:
    """Return p by trial, direction and metric, against the baseline's trial of the same seed."""
    try:
        cached = json.loads(cache.read_bytes())
    except (OSError, ValueError):
        cached = {}
    p_values: dict[str, Any] = {}
    for base in (trial for trial in trials if trial.candidate == baseline):
        others = [trial.name for trial in trials if trial.seed == base.seed and trial is not base]
        keys = {name: _cache_key(folder / base.name, folder / name) for name in others}
        if new := [name for name in others if keys[name] not in cached]:
            log.info("Testing seed %d against the baseline", base.seed)
            try:
                found = _bootstrap(folder, base.name, new)
            except InputError as error:
                log.warning("The paired bootstrap is left out: %s", error)
            else:
                cached |= {keys[name]: found[name] for name in new}
                write_json(cache, cached)
        p_values |= {name: cached.get(key, {}) for name, key in keys.items()}
    return p_values


def _cache_key(*runs: Location) -> str:
    # A kill can leave a hidden temporary folder among the files.
    files: list[list[Location]] = [[*RunFolder(run).evaluation().glob("[!.]*.*")] for run in runs]
    return str(derive_key([[path.read_bytes() for path in sorted(xs, key=str)] for xs in files]))


def _bootstrap(folder: Location, baseline: str, others: list[str]) -> dict[str, Any]:
    moved = {"run.root": uri_of(folder)}
    outputs = {name: read_outputs(folder / name, "test", moved) for name in (baseline, *others)}
    found: dict[str, Any] = {name: {} for name in others}
    for direction, (_, base) in outputs[baseline].items():
        names = [name for name in others if direction in outputs[name]]
        tested = paired_bootstrap(base, [outputs[name][direction][1] for name in names])
        for name, p_values in zip(names, tested, strict=True):
            found[name][direction] = p_values
    return found
