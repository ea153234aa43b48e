"""Small spaces, and their trials without Ray."""

from dataclasses import replace

import torch

from bare import SMALL
from denoisemt.runs.record import RunRecord, save_config
from denoisemt.sweeps.resuming import BASE_FILE, open_trial_store
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trials import Agenda, Corpora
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


def agenda_for(source, overrides):
    space, corpora = Space(source, overrides), Corpora()
    trial_store = open_trial_store(space, corpora.of(next(space.edges()).job).fingerprints)
    return space, trial_store, Agenda(space, trial_store, corpora), corpora


def train_bare(source, overrides):
    """Leaves each trial as its workers would, so that a sweep finds nothing left for Ray."""
    space, trial_store, agenda, corpora = agenda_for(source, overrides)
    trial_store.save(space.base.folder)
    save_config(space.base, BASE_FILE)
    for trial in agenda.waiting:
        candidate = agenda.candidates[trial.candidate]
        job, corpus = space.trial_job(candidate, trial.seed, trial.name), corpora.of(candidate.job)
        RunRecord(corpus.fingerprints, {}).save(job.folder)
        save_config(job)
        plan = replace(job.plan(corpus.folder), subsets=tuple(candidate.subsets.values()))
        train_and_test(plan, Peers(torch.device("cpu")))
