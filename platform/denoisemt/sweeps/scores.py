"""A sweep's folder as data frames: its trials, and their scores over seeds."""

import json
import logging
from collections.abc import Iterator
from typing import Any

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import write_json
from denoisemt.base.storage.locations import Location, uri_of
from denoisemt.evaluation.results import Results
from denoisemt.evaluation.significance import METRICS, Output, paired_bootstrap
from denoisemt.evaluation.tables import direction_label, score_metrics
from denoisemt.runs.comparison import read_outputs
from denoisemt.sweeps.ablation import MEAN, TEST
from denoisemt.sweeps.trial_store import Trial, TrialStore
from denoisemt.training.history import History

CELL = ["set", "direction", "metric"]
COLUMNS = ["mean", "sd", "seeds", "difference", "error", "p", "published"]

log = logging.getLogger(__name__)


def trials_frame(trial_store: TrialStore) -> pandas.DataFrame:
    kept = ("name", "candidate", "seed", "status", "steps", "score", "cause")
    rows = [
        {key: getattr(trial, key) for key in kept} | trial.values for trial in trial_store.trials
    ]
    return pandas.DataFrame(rows, columns=None if rows else kept).astype({"score": float})


def curves_frame(folder: Location, trial_store: TrialStore) -> pandas.DataFrame:
    """The metric at each validation of a trained model."""
    rows = [
        (trial.candidate, record["step"], record[trial_store.metric])
        for trial in trial_store.trials
        for record in History(folder / trial.name).read_new()
        if record["step"] and trial_store.metric in record
    ]
    return pandas.DataFrame(rows, columns=["candidate", "step", "score"])


def scores_frame(
    folder: Location, trial_store: TrialStore, baseline: str, cache: Location
) -> pandas.DataFrame:
    """A row for each candidate, set, direction and metric, over the trials that finished."""
    finished = [trial for trial in trial_store.trials if trial.status == "finished"]
    chances = _chances(folder, finished, baseline, cache)
    trials = pandas.DataFrame(
        [row for trial in finished for row in _rows(folder, trial, chances)],
        columns=["candidate", "seed", *CELL, "label", "value", "p"],
    ).astype({"value": float, "p": float})

    # Seeds agree on a difference only if they all have it the same way round.
    others = trials[trials.candidate == baseline].set_index(["seed", *CELL]).value.rename("other")
    trials = trials.join(others, on=["seed", *CELL])
    trials["above"] = (trials.value > trials.other).where(trials.p.notna()).astype(float)
    scores = trials.groupby(["candidate", *CELL], sort=False, as_index=False).agg(
        label=("label", "first"),
        mean=("value", "mean"),
        sd=("value", "std"),
        seeds=("value", "size"),
        p=("p", "max"),
        ways=("above", "nunique"),
    )
    scores["p"] = scores.p.mask(scores.ways > 1, 1.0)
    scores["variance"] = scores.sd**2 / scores.seeds
    base = scores[scores.candidate == baseline].set_index(CELL)[["mean", "variance"]]
    scores = scores.join(base.add_suffix("_base"), on=CELL)
    differs = scores.candidate != baseline
    scores["difference"] = (scores["mean"] - scores.mean_base).where(differs)
    scores["error"] = ((scores.variance + scores.variance_base) ** 0.5).where(differs)

    published = (trial_store.space["published"] or {}).get("scores", {})
    scores["published"] = pandas.Series(
        [
            published.get(row.candidate, {}).get(row.metric, {}).get(row.direction)
            for row in scores.itertuples()
        ],
        dtype=float,
    ).where(scores.set == TEST)
    return scores[["candidate", *CELL, "label", *COLUMNS]]


def signatures(folder: Location, trial_store: TrialStore) -> list[str]:
    finished = (trial for trial in trial_store.trials if trial.status == "finished")
    found = (Results.read(RunFolder(folder / trial.name).evaluation()) for trial in finished)
    rows = (row for results in found if results for row in results.scores)
    return list(dict.fromkeys(part for row in rows for part in row.signature.split(" ")))


def _rows(folder: Location, trial: Trial, chances: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    for name, output in [(TEST, "test"), *trial.decodings.items()]:
        if not (results := Results.read(RunFolder(folder / trial.name).evaluation(output))):
            raise InputError(f"{folder / trial.name} has lost its scores; run the sweep again")
        values = score_metrics(results.scores)
        ways = [(r.direction, direction_label(r), f"{r.direction}/") for r in results.scores]
        for direction, label, prefix in ways + [(MEAN, MEAN, "")] * ("bleu" in values):
            tested = chances.get(trial.name, {}).get(direction, {}) if name == TEST else {}
            for metric in METRICS:
                cell = name, direction, metric, label
                yield (
                    trial.candidate,
                    trial.seed,
                    *cell,
                    values[prefix + metric],
                    tested.get(metric),
                )


def _chances(
    folder: Location, trials: list[Trial], baseline: str, cache: Location
) -> dict[str, Any]:
    """p by trial, direction and metric, each against the baseline's trial of the same seed."""
    try:
        known = json.loads(cache.read_bytes())
    except (OSError, ValueError):
        known = {}
    chances: dict[str, Any] = {}
    for base in (trial for trial in trials if trial.candidate == baseline):
        others = [trial for trial in trials if trial.seed == base.seed and trial is not base]
        keys = {each.name: str(derive_key(_texts(folder, base, each))) for each in others}
        if new := [each for each in others if keys[each.name] not in known]:
            log.info("Testing seed %d against the baseline", base.seed)
            try:
                found = _bootstrap(folder, base, new)
            except InputError as error:
                log.warning("The paired bootstrap is left out: %s", error)
            else:
                known |= {keys[each.name]: result for each, result in zip(new, found, strict=True)}
                write_json(cache, known)  # TER takes a while
        chances |= {name: known.get(key, {}) for name, key in keys.items()}
    return chances


def _texts(folder: Location, *trials: Trial) -> list[list[bytes]]:
    files: list[list[Location]] = [
        [*RunFolder(folder / trial.name).evaluation().glob("*.*")] for trial in trials
    ]
    return [[path.read_bytes() for path in sorted(paths, key=str)] for paths in files]


def _bootstrap(folder: Location, base: Trial, others: list[Trial]) -> list[dict[str, Any]]:
    place = {"run.root": uri_of(folder)}  # the sweep may have been moved
    first, *rest = (read_outputs(folder / each.name, "test", place) for each in (base, *others))
    found: list[dict[str, Any]] = [{} for _ in others]
    for direction, (_, baseline) in first.items():
        outputs: dict[int, Output] = {
            n: each[direction][1] for n, each in enumerate(rest) if direction in each
        }
        for n, chances in zip(
            outputs, paired_bootstrap(baseline, [*outputs.values()]), strict=True
        ):
            found[n][direction] = chances
    return found
