"""Read the scores of runs or of a sweep's trials into data frames, and average them over seeds."""

import json
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.migrate import hashes_of_test_sets
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Document
from denoisemt.base.storage.files import write_json
from denoisemt.base.storage.locations import Location, uri_of
from denoisemt.data.sources import cache_key
from denoisemt.evaluation.results import Results
from denoisemt.evaluation.significance import METRICS, paired_bootstrap
from denoisemt.evaluation.tables import MEAN, score_rows
from denoisemt.models.registry import method_title
from denoisemt.runs.comparison import read_outputs
from denoisemt.runs.record import RunRecord
from denoisemt.sweeps.published import Published, find_published
from denoisemt.sweeps.trial_store import TrialStore
from denoisemt.training.history import History

TEST = "test"  # in the column `set`: the whole test files, as opposed to a named decoding
CELL = ["set", "direction", "metric"]

log = logging.getLogger(__name__)


class Scored(NamedTuple):
    """A run that has test scores. Those of one candidate differ only in their seeds."""

    candidate: str
    folder: Location
    seed: int = 0
    decodings: Sequence[tuple[str, str]] = ()  # each one's name and folder of scores


class SweepScores(NamedTuple):
    trials: pandas.DataFrame
    curves: pandas.DataFrame  # the sweep's metric, by candidate and step
    scores: pandas.DataFrame  # by candidate, set, direction and metric, over finished trials

    def test(self, metric: str) -> pandas.DataFrame:
        return self.scores[(self.scores.set == TEST) & (self.scores.metric == metric)]


def read_scores(runs: Sequence[Scored]) -> pandas.DataFrame:
    """Return a row for each run, set, direction and metric, with the hash of its test text."""
    read, texts = [], []
    for run in runs:
        fingerprints = RunRecord.read(run.folder).fingerprints
        for name, output in [(TEST, TEST), *run.decodings]:
            if not (results := Results.read(RunFolder(run.folder).evaluation(output))):
                raise InputError(f"{run.folder} has lost its scores; run its command again")
            read.append((run, name, results.scores))
            own = results.texts if name == TEST else {}
            texts += [(x.direction, own.get(x.direction), fingerprints) for x in results.scores]
    hashes = iter(hashes_of_test_sets(texts))
    frames = [score_rows([]).assign(candidate="", seed=0, set="", test_set="")]
    for run, name, rows in read:
        sets = {row.direction: next(hashes) for row in rows}
        sets[MEAN] = cache_key(sorted(sets[row.direction] for row in rows if not row.zero_shot))
        frame = score_rows(rows).assign(candidate=run.candidate, seed=run.seed, set=name)
        frames.append(frame.assign(test_set=frame.direction.map(sets)))
    scores = pandas.concat(frames[1:] or frames, ignore_index=True).assign(p=math.nan)
    # Scores on different text never share a label.
    by_direction = scores.groupby("direction").test_set
    several = (by_direction.transform("nunique") > 1) & scores.label.notna()
    numbers = by_direction.transform(lambda own: own.factorize()[0] + 1)[several]
    scores.loc[several, "label"] = [*map("{}, test set {}".format, scores.label[several], numbers)]
    return scores


def over_seeds(by_seed: pandas.DataFrame, baseline: str = "") -> pandas.DataFrame:
    """Return the mean as `value`, its spread, and its difference from the baseline's."""
    base = by_seed[by_seed.candidate == baseline][["seed", *CELL, "value"]]
    by_seed = by_seed.merge(base.rename(columns={"value": "baseline"}), "left", ["seed", *CELL])
    by_seed["above"] = (by_seed.value > by_seed.baseline).where(by_seed.p.notna()).astype(float)
    scores = by_seed.groupby(["candidate", *CELL], sort=False, as_index=False).agg(
        value=("value", "mean"),
        sd=("value", "std"),
        seeds=("value", "size"),
        p=("p", "max"),
        signs=("above", "nunique"),
        **{name: (name, "first") for name in ("label", "test_set", "signature")},
    )
    # A difference is significant only if it has the same sign at every seed.
    scores["p"] = scores.p.mask(scores.signs > 1, 1.0)
    scores["variance"] = scores.sd**2 / scores.seeds
    others = scores.candidate != baseline
    scores = scores.merge(scores[~others], "left", [*CELL, "test_set"], suffixes=("", "_base"))
    difference, variance = scores.value - scores.value_base, scores.variance + scores.variance_base
    return scores.assign(difference=difference.where(others), error=variance.where(others) ** 0.5)


def finished_trials(folder: Location, store: TrialStore) -> list[Scored]:
    return [
        Scored(trial.candidate, folder / trial.name, trial.seed, [*trial.decodings.items()])
        for trial in store.trials
        if trial.status == "finished"
    ]


def method_of(run: Location) -> str:
    config = RunFolder(run).config  # A trial has none until it starts.
    return method_title(Document.read(config).tree["method"]) if config.exists() else ""


def training_time(run: Location) -> dict[str, float]:
    *_, last = {}, *(each for each in History(run).read_new() if "progress/seconds" in each)
    return {"steps": last.get("step", 0), "minutes": last.get("progress/seconds", 0) / 60}


def read_sweep(folder: Location, store: TrialStore, p_value_cache: Location) -> SweepScores:
    kept = ("name", "candidate", "seed", "status", "steps", "score", "cause")
    trials = [
        {key: getattr(trial, key) for key in kept}
        | trial.values
        | {"method": method_of(folder / trial.name)}
        for trial in store.trials
    ]
    points = [
        (trial.candidate, record["step"], record[store.metric])
        for trial in store.trials
        for record in History(folder / trial.name).read_new()
        if record["step"] and store.metric in record
    ]
    finished = finished_trials(folder, store)
    by_seed, p_values = read_scores(finished), _p_values(finished, store.baseline, p_value_cache)
    by_seed["p"] = [
        p_values.get((row.candidate, row.seed, row.set), {}).get(row.direction, {}).get(row.metric)
        for row in by_seed.itertuples()
    ]
    scores = over_seeds(by_seed.astype({"value": float, "p": float}), store.baseline)
    paper = find_published(store.space["published"]) or Published("", "", {})
    figures = [
        paper.scores.get(row.candidate, {}).get(row.metric, {}).get(row.direction)
        for row in scores.itertuples()
    ]
    comparable = (scores.set == TEST) & (
        scores.test_set.isin(paper.same_data) | (not paper.same_data)
    )
    scores["published"] = pandas.Series(figures, dtype=float).where(comparable)
    return SweepScores(
        pandas.DataFrame(trials, columns=None if trials else kept).astype({"score": float}),
        pandas.DataFrame(points, columns=["candidate", "step", "score"]),
        shown_metrics(scores, *scores.metric[scores.published.notna()]),
    )


def shown_metrics(scores: pandas.DataFrame, *wanted: str) -> pandas.DataFrame:
    """Keep the main metrics. The uncased ones compare a cased model with an uncased one."""
    uncased = scores.metric.str.startswith("uncased") & mixes_case(scores)
    return scores[scores.metric.isin([*METRICS, *wanted]) | uncased]


def mixes_case(scores: pandas.DataFrame) -> bool:
    return len({"refs:raw" in each for each in scores.signature}) > 1


def _p_values(trials: list[Scored], baseline: str, cache: Location) -> dict[Any, Any]:
    """Return p by trial, direction and metric, against the baseline's trial of the same seed."""
    try:
        cached = json.loads(cache.read_bytes())
    except (OSError, ValueError):
        cached = {}
    p_values: dict[Any, Any] = {}
    for base in (trial for trial in trials if trial.candidate == baseline):
        rivals = (trial for trial in trials if trial.seed == base.seed and trial is not base)
        keys = [(_cache_key(base.folder, trial.folder), trial) for trial in rivals]
        if new := {key: trial.folder for key, trial in keys if key not in cached}:
            log.info("Testing seed %d against the baseline", base.seed)
            try:
                write_json(cache, cached := cached | _bootstrap(base.folder, new))
            except InputError as error:
                log.warning("The paired bootstrap is left out: %s", error)
        p_values |= {(x.candidate, x.seed, TEST): cached.get(key, {}) for key, x in keys}
    return p_values


def _cache_key(*runs: Location) -> str:
    # A kill can leave a hidden temporary folder among the files.
    files: list[list[Location]] = [[*RunFolder(run).evaluation().glob("[!.]*.*")] for run in runs]
    return str(derive_key([[path.read_bytes() for path in sorted(xs, key=str)] for xs in files]))


def _bootstrap(baseline: Location, others: dict[str, Location]) -> dict[str, Any]:
    moved = {"run.root": uri_of(baseline.parent)}
    outputs = {key: read_outputs(run, TEST, moved) for key, run in others.items()}
    found: dict[str, Any] = {key: {} for key in others}
    for direction, base in read_outputs(baseline, TEST, moved).items():
        keys = [key for key in others if direction in outputs[key]]
        tested = paired_bootstrap(base, [outputs[key][direction] for key in keys])
        for key, rows in zip(keys, tested, strict=True):
            found[key][direction] = {row.metric: row.p for row in rows}
    return found
