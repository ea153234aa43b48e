"""With which space a stored sweep may go on. It may grow, but its trials stay comparable."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from denoisemt.errors import InputError
from denoisemt.job import SWEEP_FILE, load_job
from denoisemt.runs.folder import BUDGET, changes_between, other_text
from denoisemt.storage.credentials import without_credentials
from denoisemt.sweeps.ledger import Ledger
from denoisemt.sweeps.space import Space

BASE_FILE = "job.yaml"


def open_ledger(space: Space, fingerprints: dict[str, str]) -> Ledger:
    """The ledger of the sweep that `space` resumes, or a new one. Nothing is written."""
    folder, settings = space.base.folder, _plain(asdict(space.settings))
    ledger, changes = Ledger(), []
    if (folder / SWEEP_FILE).exists() and (folder / BASE_FILE).exists():
        ledger = Ledger.read(folder)
        changes = changes_between(load_job(folder / BASE_FILE), space.base, also=BUDGET)
        changes += [*other_text(ledger.fingerprints, fingerprints), *_lost(ledger, space, settings)]
    if changes and any(folder.glob("*/checkpoints")):
        raise InputError(
            f"{folder} holds a sweep with other settings: {'; '.join(changes)}. "
            "Choose another run.name, or remove the folder"
        )
    return replace(
        Ledger() if changes else ledger,
        space=settings,
        job=space.job_name,
        metric=space.metric,
        note=space.note,
        changed=space.changed,
        has_published_data=space.has_published_data,
        fingerprints=fingerprints,
    )


def _lost(ledger: Ledger, space: Space, settings: dict[str, Any]) -> Iterable[str]:
    before: dict[str, Any] = ledger.space | {"metric": ledger.metric}
    now: dict[str, Any] = settings | {"metric": space.metric}
    for key in ("metric", "search", "asha", *["axes", "variants"] * bool(space.settings.drawn)):
        if before[key] != now[key]:
            yield f"sweep.{key} was {before[key]}, now {now[key]}"
            return
    for name, changes in before["variants"].items():
        if (current := now["variants"].get(name, "gone")) != changes:
            yield f"the variant {name} was {changes}, now {current}"
    if len(ledger.draws) > space.settings.samples:
        yield f"it has {len(ledger.draws)} draws, more than sweep.samples"
    for seed in sorted({trial.seed for trial in ledger.trials} - set(space.seeds)):
        yield f"seed {seed} is gone"
    if not space.settings.drawn:
        labels = {each.label for each in space.candidates({})}
        yield from (f"{label} is gone" for label in ledger.by_candidate() if label not in labels)


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """As they are read back from the ledger."""
    plain: dict[str, Any] = json.loads(json.dumps(without_credentials(settings), default=str))
    return plain
