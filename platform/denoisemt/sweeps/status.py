"""Work out each trial's status from its run folder.

A sweep can be killed after a trial has ended and before `sweep.json` says so. Resuming and
reporting therefore both start from what the workers wrote.
"""

import math
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation.scoring import current_results
from denoisemt.runs.job import stored_section
from denoisemt.sweeps.settings import Asha
from denoisemt.sweeps.trial_store import Trial, TrialStore
from denoisemt.training import checkpoints
from denoisemt.training.history import History
from denoisemt.training.schedule import Progress


class Validation(NamedTuple):
    time: float
    step: int
    score: float


def update_statuses(
    folder: Location, store: TrialStore, *, resuming: bool = False
) -> dict[str, list[Validation]]:
    """Update the trials in memory, and return the validations that ASHA has seen, by trial.

    With `resuming`, a trial that has failed, was interrupted or lacks scores is set to wait.
    """
    asha = store.space["asha"] and Asha(**store.space["asha"])
    curves = {t.name: _curve(folder / t.name, store.metric) if asha else [] for t in store.trials}
    for trial in store.trials:
        if trial.status == "stopped" or (trial.status == "finished" and not resuming):
            continue
        run = RunFolder(folder / trial.name)
        trial.read_history(History(run.path).read_new(), store.metric)
        if has_scores(run, trial) and (trial.status == "finished" or is_trained(run)):
            trial.set_status("finished")
        elif not trial.ended and asha_stops(asha, trial, curves):
            trial.set_status("stopped")
        elif resuming:
            trial.set_status("waiting")
    return curves


def has_scores(run: RunFolder, trial: Trial) -> bool:
    """Return whether the current model is scored on the test sets and in every decoding."""
    outputs = [run.evaluation(), *map(run.evaluation, trial.decodings.values())]
    return all(map(current_results, outputs))


def is_trained(run: RunFolder) -> bool:
    """Scores alone do not say so: `denoisemt evaluate` also writes them in mid-training."""
    progress = _progress(run.path)
    return not progress or (
        progress.validated_step == progress.step
        and progress.fraction_done(stored_section(run.config, "train")) >= 1
    )


def _progress(run: Location) -> Progress | None:
    with suppress(InputError):  # damaged checkpoints are reported when the trial is opened
        return found[1] if (found := checkpoints.latest(run)) else None
    return None


def _curve(run: Location, metric: str) -> list[Validation]:
    """ASHA sees a validation once it is checkpointed, and never the last step's."""
    records, progress = History(run).read_new(), _progress(run)
    last = progress.validated_step if progress else math.inf
    steps = {each["step"] for each in records if each.get("progress/share", 1) < 1}
    return [
        Validation(each["time"], each["step"], each[metric])
        for each in records
        if metric in each and each["step"] in steps and each["step"] <= last
    ]


def asha_stops(asha: Asha, trial: Trial, curves: dict[str, list[Validation]]) -> bool:
    """Apply Tune's ASHA rule to a trial that was interrupted right after a validation."""

    def rung(validation: Validation) -> int:
        steps = (asha.grace_steps * asha.reduction_factor**power for power in count())
        return next(number for number, step in enumerate(steps) if validation.step < step)

    own = curves[trial.name]
    if not own or (last := own[-1]).step != trial.steps:
        return False
    # A trial is judged by its first validation on a rung, against those that came before it.
    firsts = [next((v for v in curve if rung(v) == rung(last)), None) for curve in curves.values()]
    earlier = [each.score for each in firsts if each and each.time < last.time]
    if not (rung(last) and last in firsts and earlier):
        return False
    return bool(last.score < numpy.nanpercentile(earlier, (1 - 1 / asha.reduction_factor) * 100))
