"""Checkpoints: one safetensors file each, so that one is either whole or seen not to be."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.errors import InputError
from denoisemt.methods.base import Learner, Method
from denoisemt.storage import atomic
from denoisemt.training.schedule import Progress

FORMAT_VERSION = 1
KEEP = 2

log = logging.getLogger(__name__)


def save(run: Path, method: Method, learners: Sequence[Learner], progress: Progress) -> None:
    tensors = method.state_dict(prefix="method/")
    for learner in learners:
        for index, state in learner.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{learner.name}/{index}/{k}": v for k, v in state.items()}
    metadata = {"format_version": str(FORMAT_VERSION), "progress": json.dumps(asdict(progress))}
    path = run / "checkpoints" / f"step-{progress.step:09d}.safetensors"
    with atomic(path) as draft:
        save_file(tensors, draft, metadata)
    # A later name can only be a damaged checkpoint that this launch passed over.
    kept = [each for each in listed(run) if each <= path][:KEEP]
    for stale in set(listed(run)) - set(kept):
        stale.unlink()


def listed(run: Path) -> list[Path]:
    """Newest first."""
    return sorted((run / "checkpoints").glob("step-*.safetensors"), reverse=True)


def latest(run: Path) -> tuple[Path, Progress] | None:
    """The newest whole checkpoint, if the run has any."""
    paths = listed(run)
    for path in paths:
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata()
        except SafetensorError as error:
            log.warning("%s is damaged, and is passed over (%s)", path, error)
            continue
        if metadata["format_version"] != str(FORMAT_VERSION):
            raise InputError(f"{path}: a later release wrote this checkpoint; upgrade denoisemt")
        return path, Progress(**json.loads(metadata["progress"]))
    if paths:
        raise InputError(f"every checkpoint in {paths[0].parent} is damaged; use a new run.name")
    return None


def restore(path: Path, method: Method, learners: Sequence[Learner]) -> None:
    weights: dict[str, Tensor] = {}
    states: dict[str, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for name, tensor in load_file(path).items():
        kind, _, rest = name.partition("/")
        if kind == "method":
            weights[rest] = tensor
        else:
            owner, index, key = rest.split("/")
            states[owner][int(index)][key] = tensor.clone()  # let go of the file's mapping
    method.load_state_dict(weights)
    for learner in learners:
        fresh = learner.optimizer.state_dict()
        learner.optimizer.load_state_dict(fresh | {"state": dict(states[learner.name])})
