"""Small search spaces, and ways to run their trials without Ray."""

from contextlib import AbstractContextManager
from dataclasses import replace
from types import SimpleNamespace

import torch

from bare import SMALL
from denoisemt import TrainingError
from denoisemt.base.run_folder import BASE_JOB_FILE
from denoisemt.runs.record import RunRecord, save_config
from denoisemt.sweeps.resuming import open_trial_store
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_queue import TrialQueue
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test

ONE_PAIR = {
    "cluster.workers": 1,
    "data.parallel": [
        {
            "languages": ["de", "en"],
            "train": ["train.de-en.de", "train.de-en.en"],
            "valid": ["valid.de", "valid.en"],
            "test": ["test.de", "test.en"],
        }
    ],
}


def small_space(**keys):
    settings = SMALL | ONE_PAIR | {"decode.lengths": 1} | keys.pop("settings", {})
    return {"job": "demo", "settings": settings, **keys}


def open_sweep(source, overrides):
    space = Space(source, overrides)
    store = open_trial_store(space, space.corpus(space.listed[0].job).fingerprints)
    return space, store, TrialQueue(space, store)


def train_bare(source, overrides):
    """Train every trial in this process, so that the sweep has nothing left to run on Ray."""
    space, store, queue = open_sweep(source, overrides)
    store.save(space.base.folder)
    save_config(space.base, BASE_JOB_FILE)
    for trial in store.trials:
        candidate = queue.candidates[trial.candidate]
        job = space.trial_job(candidate, trial.seed, trial.name)
        corpus = space.corpus(candidate.job)
        RunRecord(corpus.fingerprints, {}).save(job.folder)
        save_config(job)
        plan = replace(job.plan(corpus.folder), subsets=tuple(candidate.subsets.values()))
        train_and_test(plan, Peers(torch.device("cpu")))


class InProcessDriver(AbstractContextManager):
    """Stands in for the process that runs Ray Tune: one trial at a time, with Tune's own ASHA."""

    training = None  # the name of the current trial

    def __init__(self, tuning, *_):
        from denoisemt.cluster.tuning import _scheduler

        self.metric, self.requests = tuning.metric, []
        self.scheduler = tuning.halving and _scheduler(tuning.halving)

    def __exit__(self, *_):
        pass

    def send(self, request):
        self.requests.append(request)

    def receive(self):
        if not self.requests:
            return {"room": 1}
        request = self.requests.pop()
        InProcessDriver.training = name = request.plan.folder.name
        early_stopping = self.scheduler and self.early_stopping(name, request.past)
        try:
            digests = train_and_test(request.plan, Peers(torch.device("cpu")), early_stopping)
        except TrainingError as error:
            return {"ended": name, "cause": str(error)}
        return {"ended": name, "digests": digests}

    def early_stopping(self, name, past):
        trial = SimpleNamespace(trial_id=name)
        self.scheduler.on_trial_add(None, trial)

        def passes(step, score):
            result = {"step": step, "score": score}
            return self.scheduler.on_trial_result(None, trial, result) != self.scheduler.STOP

        # As on Tune, workers learn of a stop during the replay only at their next validation.
        alive = all(passes(*each) for each in past)
        return lambda step, metrics: alive and passes(step, metrics[self.metric])
