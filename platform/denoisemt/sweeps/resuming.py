"""With which space a stored sweep may go on. It may grow, but its trials stay comparable."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.runs.job import SWEEP_FILE, load_job
from denoisemt.runs.record import BUDGET, changes_between, other_text
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_store import TrialStore

BASE_FILE = "job.yaml"


def open_trial_store(space: Space, fingerprints: dict[str, str]) -> TrialStore:
    """The trial_store of the sweep that `space` resumes, or a new one. Nothing is written."""
    folder, settings = space.base.folder, _plain(asdict(space.settings))
    trial_store, changes = TrialStore(), []
    if (folder / SWEEP_FILE).exists() and (folder / BASE_FILE).exists():
        trial_store = TrialStore.read(folder)
        changes = changes_between(load_job(folder / BASE_FILE), space.base, also=BUDGET)
        changes += [
            *other_text(trial_store.fingerprints, fingerprints),
            *_lost(trial_store, space, settings),
        ]
    if changes and any(folder.glob("*/checkpoints")):
        raise InputError(
            f"{folder} holds a sweep with other settings: {'; '.join(changes)}. "
            "Choose another run.name, or remove the folder"
        )
    return replace(
        TrialStore() if changes else trial_store,
        space=settings,
        job=space.job_name,
        metric=space.metric,
        note=space.note,
        changed=space.changed,
        has_published_data=space.has_published_data,
        fingerprints=fingerprints,
    )


def _lost(trial_store: TrialStore, space: Space, settings: dict[str, Any]) -> Iterable[str]:
    before: dict[str, Any] = trial_store.space | {"metric": trial_store.metric}
    now: dict[str, Any] = settings | {"metric": space.metric}
    for key in ("metric", "search", "asha", *["axes", "variants"] * bool(space.settings.drawn)):
        if before[key] != now[key]:
            yield f"sweep.{key} was {before[key]}, now {now[key]}"
            return
    for name, changes in before["variants"].items():
        if (current := now["variants"].get(name, "gone")) != changes:
            yield f"the variant {name} was {changes}, now {current}"
    if len(trial_store.draws) > space.settings.samples:
        yield f"it has {len(trial_store.draws)} draws, more than sweep.samples"
    for seed in sorted({trial.seed for trial in trial_store.trials} - set(space.seeds)):
        yield f"seed {seed} is gone"
    if not space.settings.drawn:
        labels = {each.label for each in space.candidates({})}
        yield from (
            f"{label} is gone" for label in trial_store.by_candidate() if label not in labels
        )


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """As they are read back from the trial_store."""
    plain: dict[str, Any] = json.loads(json.dumps(without_credentials(settings), default=str))
    return plain
