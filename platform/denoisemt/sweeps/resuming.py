"""Check that a space may resume a stored sweep. It may add trials, but all must stay comparable."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import BASE_JOB_FILE, SWEEP_FILE, RunFolder
from denoisemt.runs.job import stored_job
from denoisemt.runs.record import BUDGET, changes_between, other_text
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_store import TrialStore


def open_trial_store(space: Space, fingerprints: dict[str, str]) -> TrialStore:
    """Return the store of the sweep that `space` resumes, or a new one. Nothing is written."""
    folder = space.base.folder
    # Pass the settings through JSON, so that they compare equal to stored ones.
    settings = json.loads(json.dumps(without_credentials(asdict(space.settings)), default=str))
    new = TrialStore(
        settings, space.job_name, space.metric, space.note, space.changed, fingerprints
    )
    if not ((folder / SWEEP_FILE).exists() and (folder / BASE_JOB_FILE).exists()):
        return new
    old = TrialStore.read(folder)
    changes = [
        *changes_between(stored_job(folder / BASE_JOB_FILE), space.base, also=BUDGET),
        *other_text(old.fingerprints, fingerprints),
        *_space_changes(old, new, space),
    ]
    if not changes:
        return replace(new, draws=old.draws, trials=old.trials, mlflow_runs=old.mlflow_runs)
    runs = (RunFolder(folder / trial.name) for trial in old.trials)
    if any(run.checkpoints.exists() or run.model.exists() for run in runs):
        raise InputError(
            f"{folder} holds a sweep with other settings: {'; '.join(changes)}. "
            "Undo the change, choose another run.name, or remove the folder"
        )
    return new


def _space_changes(old: TrialStore, new: TrialStore, space: Space) -> Iterator[str]:
    before, now = (store.space | {"metric": store.metric} for store in (old, new))
    for key in ("metric", "search", "asha", *["axes", "variants"] * bool(space.settings.sampled)):
        if before[key] != now[key]:
            yield f"sweep.{key} was {before[key]}, now {now[key]}"
            return
    for name, changes in old.space["variants"].items():
        if (current := new.space["variants"].get(name, "gone")) != changes:
            yield f"the variant {name} was {changes}, now {current}"
    if len(old.draws) > space.settings.samples:
        yield f"it has {len(old.draws)} samples, more than sweep.samples"
    for seed in sorted({trial.seed for trial in old.trials} - set(space.seeds)):
        yield f"seed {seed} is gone"
    if not space.settings.sampled:
        labels = {each.label for each in space.listed}
        yield from (f"{label} is gone" for label in old.by_candidate() if label not in labels)
