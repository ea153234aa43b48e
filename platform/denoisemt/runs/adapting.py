"""Fill in the settings that a job leaves open, by the rule or as a stored run has them."""

import copy
import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import torch

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.locations import Location
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment, choices
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.size import TextSize, measure_text
from denoisemt.models.layers.search import decoding_defaults
from denoisemt.models.layers.transformer import TransformerSettings
from denoisemt.runs.defaults import ADAPTIVE_KEYS, choose, flops_per_token, training_flops
from denoisemt.runs.designs import DESIGNS, design_defaults, suited
from denoisemt.runs.job import Job, JobSource, job_from, load_job, read_job
from denoisemt.training import checkpoints
from denoisemt.training.loop import draw_epoch
from denoisemt.training.recipes.registry import classes_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key
    allotment: Allotment | None = None  # what the rule assumed; None if it was not used

    def applied(self, document: Document, stem: str) -> Job:
        """Return the job with these values, except where it has its own or lacks the key."""
        if not self.values:
            return job_from(document, stem)
        document = copy.deepcopy(document)
        # The design comes first, because it decides which other keys there are.
        for design in DESIGNS.values():
            key = f"method.{design.key}"
            if key in self.values and key in flatten(job_from(document, stem).tree()):
                document.set_defaults({"method": {design.key: self.values[key]}})
        current = flatten(job_from(document, stem).tree())
        unset = current.keys() - flatten(document.tree).keys()
        values = {key: value for key, value in self.values.items() if key in unset}
        sections: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in suited(values, current).items():
            section, _, name = key.partition(".")
            sections[section][name] = value
        sections["decode"] = decoding_defaults(sections["decode"], document.tree.get("decode"))
        document.set_defaults(sections)
        return job_from(document, stem)

    def announce(self, job: Job, corpus: PreparedCorpus) -> dict[str, Any]:
        """Log what the rule chose, and return it for the run's record."""
        if not self.allotment:
            return {}
        with torch.random.fork_rng(devices=[]):
            counts = torch.from_numpy(corpus.token_counts())
            model = classes_of(job.method).model.build(job.method, corpus.vocabulary, counts)
        parameters = sum(each.numel() for each in model.parameters())
        epoch = draw_epoch(corpus, job.data, job.train, job.run.seed, 0)
        cost = flops_per_token(job.method.width, job.method.layers, corpus.vocabulary.size)
        affordable = training_flops(job, self.allotment, job.train.precision) / cost / epoch.tokens
        epochs = round(min(affordable, job.train.steps / len(epoch)), 1)
        used = flatten(job.tree())
        values = {key: used[key] for key in self.values if used.get(key) is not None}
        log.info("Chosen for this run: %s", " ".join(f"{k}={v}" for k, v in values.items()))
        log.info(
            "The model has %s parameters, and will train for %s %g epochs",
            *(f"{parameters:,}", "at most" if job.train.patience else "about", epochs),
        )
        return {"settings": values, "parameters": parameters, "expected_epochs": epochs}


def make_choice(
    document: Document,
    job: Job,
    stored: Location | None,
    varied: Collection[str] = (),
    *,
    ask_cluster: bool = True,
    text: TextSize | None = None,
) -> Choice:
    """Choose for a job, or take the values from `stored`, the settings of what it resumes.

    `varied` are the keys that a sweep sets in each trial. The `text` is measured unless given.
    """
    given = {*flatten(document.tree), *varied}
    if job.train.init_from:  # The parent model decides all but how it is trained.
        given |= {key for key in ADAPTIVE_KEYS if not key.startswith(("train.", "data."))}
    if varied:  # A sweep ranks its trials on validation text, however little there is.
        given.add("data.min_hold_out")
    fitted = [key for key in ADAPTIVE_KEYS if key not in given and job.run.defaults != "fixed"]
    if stored:
        return Choice(_stored_values(stored, [*fitted, "data.balance"]))
    if job.run.defaults == "fixed":
        return Choice()
    designs = {f"method.{k}": v for k, v in design_defaults(job.method.name, given).items()}
    if designs := {key: value for key, value in designs.items() if key not in given}:
        # A sweep that varies a key of an older design has that design in every trial.
        job = Choice(designs).applied(document, "")
    if not (
        isinstance(job.method, TransformerSettings) or "method.model" in flatten(document.tree)
    ):
        return Choice()
    text = text or measure_text(job.data, job.cache)
    try:
        placement = Placement.of(job.cluster)
    except InputError:  # It is too large to train here, but its data can still be prepared.
        placement = Placement(job.cluster, None, choices(job.cluster)[0], 1)
    allotment = placement.allotment(ask_cluster)
    return Choice(designs | choose(job, given, text, allotment), allotment)


def _stored_values(stored: Location, keys: Collection[str]) -> dict[str, Any]:
    written, values = flatten(Document.read(stored).tree), flatten(load_job(stored).tree())
    # Releases without these keys had only the older designs, also for a sweep's other methods.
    if written.keys().isdisjoint({"method.encoder_tags", "method.model"}):
        values |= {f"method.{each.key}": each.older for each in DESIGNS.values()} | values
    elif "data.min_hold_out" not in written:
        values = {"method.noise": "deletion", "method.length": "predicted"} | values
    return {key: values[key] for key in keys if key in values}


def adapted_job(
    source: JobSource, overrides: Overrides = (), *, ask_cluster: bool = True
) -> tuple[Job, Choice]:
    document, stem = read_job(source, overrides)
    job = job_from(document, stem)
    config = RunFolder(job.folder).config
    stored = config if config.exists() and checkpoints.listed(job.folder) else None
    choice = make_choice(document, job, stored, ask_cluster=ask_cluster)
    return choice.applied(document, stem), choice
