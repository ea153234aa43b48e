"""Fit a new run's settings to its text and its hardware, and say what was chosen."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import torch

from denoisemt.base.errors import InputError
from denoisemt.base.registry import is_built_in
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import flatten
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment, choices
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.size import TextSize, measure_text
from denoisemt.models.diffusion.noise import Noise
from denoisemt.runs.defaults import choose, flops_per_token, training_flops
from denoisemt.runs.job import Job, JobSource, inherited, merge, read_job
from denoisemt.training import checkpoints
from denoisemt.training.loading import draw_epoch
from denoisemt.training.recipes.registry import CHOOSING, find_method

# A job works these out from its other keys, so one job's must not pass to another.
DERIVED = ("data.max_length", "method.max_length", "train.optimizer")

log = logging.getLogger(__name__)


@dataclass
class Choice:
    """What the rule in `runs.defaults` chose for a job, once `merge` has called `fit`."""

    varied: Collection[str] = ()  # the keys that a sweep sets in each trial
    ask_cluster: bool = True  # If not, the job is only being prepared or checked.
    text: TextSize | None = None  # It is measured unless it is given.
    to_train: bool = False  # If so, a wrong cluster or store is refused before any download.
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key
    allotment: Allotment | None = None  # what the rule assumed; None if it was not used

    def fit(self, job: Job, decided: Collection[str]) -> dict[str, Any]:
        if self.varied:  # A sweep ranks its networks, and on validation text however little.
            decided = {*decided, *self.varied, "data.min_hold_out", "method.keep_first"}
        try:
            placement, _ = Placement.of(job.cluster), job.store
        except InputError:  # It cannot train here, but its data can still be prepared.
            if self.to_train:
                raise
            placement = Placement(job.cluster, None, choices(job.cluster)[0], 1)
        text = self.text or measure_text(job.data, job.cache)
        self.allotment = placement.allotment(self.ask_cluster)
        self.values = choose(job, decided, text, self.allotment)
        return self.values

    def workers(self, job: Job) -> int:
        """Return the job's number of workers, which by default follows the hardware."""
        return (
            job.cluster.workers
            or (self.allotment or Placement.of(job.cluster).allotment(True)).workers
        )

    def announce(self, job: Job, corpus: PreparedCorpus) -> dict[str, Any]:
        """Log what the rule chose, and return it for the run's record."""
        if not self.allotment:
            if self.values:
                log.info("Left open by the job, and kept as stored: %s", _listed(self.values))
            return {}
        with torch.random.fork_rng(devices=[]):
            counts = torch.from_numpy(corpus.token_counts())
            model = find_method(vars(job.method)).model(job.method, corpus.vocabulary, counts)
        parameters = sum(each.numel() for each in model.parameters())
        epoch = draw_epoch(corpus, job.data, job.train, job.run.seed, 0)
        layers = getattr(job.method, "layers", 1)
        cost = flops_per_token(job.method.width, layers, corpus.vocabulary.size)
        affordable = training_flops(job, self.allotment, job.train.precision) / cost / epoch.tokens
        epochs = round(min(affordable, job.train.steps / len(epoch)), 1)
        used = flatten(job.tree())
        values = {key: used[key] for key in self.values if used.get(key) is not None}
        log.info("Chosen for this run: %s", _listed(values))
        log.info(
            "The model has %s parameters, and will train for %s %g epochs",
            *(f"{parameters:,}", "at most" if job.train.patience else "about", epochs),
        )
        return {"settings": values, "parameters": parameters, "expected_epochs": epochs}


def adapted_job(
    source: JobSource,
    overrides: Overrides = (),
    *,
    ask_cluster: bool = True,
    to_train: bool = False,
) -> tuple[Job, Choice]:
    document, stem = read_job(source, overrides)
    choice = Choice(ask_cluster=ask_cluster, to_train=to_train)
    job = merge(document, stem, choice.fit)
    check_plugins(job)
    if checkpoints.listed(job.folder):
        choice.values = left_open(job, document)
    return job, choice


def left_open(job: Job, document: Document) -> dict[str, Any]:
    """Return the values that the document leaves open, except those at their defaults."""
    given, values = flatten(document.tree), {}
    for key, value in inherited(flatten(job.tree())).items():
        section, _, name = key.partition(".")
        chooses = section == "method" and name in CHOOSING
        is_default = value == getattr(type(getattr(job, section)), name, None)
        if key not in (*given, *DERIVED) and (chooses or not is_default):
            values[key] = value
    return values


def check_plugins(job: Job) -> None:
    """Refuse a class that this process has registered, but that the workers would not have."""
    classes, modules = find_method(vars(job.method)), {each.module for each in job.plugins}
    noise = Noise.registry.get(getattr(job.method, "noise", ""), Noise)
    for kind in (classes.model, classes.recipe, noise):
        if not (is_built_in(kind) or kind.__module__ in modules):
            raise InputError(
                f"the workers cannot import {kind.__name__}; put it in a file of its own, "
                "and name that file in run.plugins"
            )


def _listed(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items())
