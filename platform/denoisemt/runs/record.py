"""Read and write a run's record, and check that a job may resume the run."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from typing import Any

import yaml

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.files import read_versioned, write_json, write_text
from denoisemt.base.storage.locations import Location, locate
from denoisemt.runs.inputs import PARENT, TEACHER, keep_copies
from denoisemt.runs.job import Job, stored_job
from denoisemt.training import checkpoints
from denoisemt.training.teacher import teacher_digest

FORMAT_VERSION = 1

BUDGET = ("train.steps", "train.max_minutes", "train.patience")
# The settings that may change on resume. Data files are compared by content, so they may move.
MAY_CHANGE = (
    *BUDGET,
    TEACHER,
    "train.accumulation",
    "train.*_every",
    "train.checkpoint_minutes",
    "cluster.*",
    "tracking.*",
    "run.root",
    "run.name",
    "run.defaults",
    "run.plugins",
    "data.root",
    *(f"data.*.{role}*" for role in ("train", "valid", "test", "vectors", "word_list")),
)


@dataclass
class RunRecord:
    """A run's record holds what its settings do not: its data's hashes and its MLflow ids."""

    fingerprints: dict[str, str]
    mlflow_runs: dict[str, str]  # see `Store.run_key`
    chosen: dict[str, Any] = field(default_factory=dict)  # see `Choice.announce`

    @classmethod
    def read(cls, folder: Location) -> "RunRecord":
        return cls(**read_versioned(RunFolder(folder).record, FORMAT_VERSION))

    def save(self, folder: Location) -> None:
        write_json(RunFolder(folder).record, {"format_version": FORMAT_VERSION, **asdict(self)})


def open_record(job: Job, fingerprints: dict[str, str]) -> RunRecord:
    """Return the record of the run that `job` resumes, or a new one. Nothing is written."""
    folder = job.folder
    if job.train.teacher:
        fingerprints = fingerprints | {TEACHER: job.teacher_digest()}
    started = bool(checkpoints.listed(folder))
    if not started and RunFolder(folder).model.exists():
        raise InputError(
            f"{folder} has a model but no checkpoint to resume from; choose another run.name"
        )
    if not (started or RunFolder(folder).config.exists()):
        return RunRecord(fingerprints, {})
    record = RunRecord.read(folder)
    # Load the stored settings as a job, so that any that are missing take their defaults.
    stored = stored_job(RunFolder(folder).config)
    changes = _other_inputs(stored, job)
    if stored.train.init_from and job.train.init_from:  # Like the teacher, it may have moved.
        stored = replace(stored, train=replace(stored.train, init_from=job.train.init_from))
    changes += changes_between(stored, job)
    changes += other_text(record.fingerprints, fingerprints)
    if changes and not started:
        return RunRecord(fingerprints, {})
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings: {'; '.join(changes)}. "
            "Undo the change, choose another run.name, or remove the folder"
        )
    return record


def _other_inputs(stored: Job, job: Job) -> list[str]:
    """A run trains on from its own copies, so refuse a job that now names another model."""
    before, now = flatten(stored.tree()), flatten(job.tree())
    named = {PARENT: job.train.init_from, TEACHER: job.train.teacher}
    return [
        f"the model of {key} has changed"
        for key, own in job.inputs().items()
        if before[key] not in (None, now[key])
        and (other := locate(str(named[key]))).exists()
        and teacher_digest(other) != teacher_digest(own)
    ]


def changes_between(stored: Job, job: Job, also: Collection[str] = ()) -> list[str]:
    """Describe each change that forbids resuming, and each change to a key in `also`."""
    before, now = flatten(stored.tree()), flatten(job.tree())
    return [
        f"{key} was {before.get(key)}, now {now.get(key)}"
        for key in _differing(before, now)
        if key in also or not any(fnmatch(key, pattern) for pattern in MAY_CHANGE)
    ]


def other_text(stored: Mapping[str, str], fingerprints: Mapping[str, str]) -> list[str]:
    """Describe each data file whose content differs from the stored hash."""
    return [
        f"the {'model' if key == TEACHER else 'text'} of {key} has changed"
        for key in _differing(stored, fingerprints)
    ]


def save_config(job: Job, name: str | None = None) -> None:
    """Store the job's settings, and a copy of each model that they name."""
    keep_copies(job.folder, job.inputs())
    text = yaml.safe_dump(job.tree(), sort_keys=False, allow_unicode=True)
    write_text(job.folder / name if name else RunFolder(job.folder).config, text)


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]
