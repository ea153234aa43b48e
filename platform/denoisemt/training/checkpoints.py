"""Checkpoints: one safetensors file each, so that one is either whole or seen not to be."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.base.errors import InputError, StorageError, TrainingError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import atomic, local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.models.base import Learner, Method
from denoisemt.training.schedule import Progress

FORMAT_VERSION = 1
KEEP = 2

log = logging.getLogger(__name__)


def save(run: Location, method: Method, learners: Sequence[Learner], progress: Progress) -> None:
    tensors = method.state_dict(prefix="method/")
    for learner in learners:
        for index, state in learner.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{learner.name}/{index}/{k}": v for k, v in state.items()}
    metadata = {"format_version": str(FORMAT_VERSION), "progress": json.dumps(asdict(progress))}
    path = path_at(run, progress.step)
    try:
        with atomic(path) as draft:
            save_file(tensors, draft, metadata)
    except StorageError:
        raise
    except (OSError, SafetensorError) as error:
        raise TrainingError(
            f"cannot write {path} ({error}); the same command resumes from the last checkpoint"
        ) from error
    # A later name can only be a damaged checkpoint that this launch passed over.
    present = listed(run)
    kept = [each for each in present if each.name <= path.name][:KEEP]
    for stale in set(present) - set(kept):
        stale.unlink(missing_ok=True)


def path_at(run: Location, step: int) -> Location:
    return RunFolder(run).checkpoints / f"step-{step:09d}.safetensors"


def listed(run: Location) -> list[Location]:
    """Newest first."""
    found: list[Location] = [*RunFolder(run).checkpoints.glob("step-*.safetensors")]
    return sorted(found, key=lambda path: path.name, reverse=True)


def latest(run: Location) -> tuple[Location, Progress] | None:
    """The newest whole checkpoint, if the run has any."""
    paths = listed(run)
    for path in paths:
        try:
            metadata = _metadata(path)
        except (ValueError, KeyError) as error:
            log.warning("%s is damaged, and is passed over (%s)", path, error)
            continue
        if metadata["format_version"] != str(FORMAT_VERSION):
            raise InputError(f"{path}: a later release wrote this checkpoint; upgrade denoisemt")
        return path, Progress(**json.loads(metadata["progress"]))
    if paths:
        raise InputError(f"every checkpoint in {paths[0].parent} is damaged; use a new run.name")
    return None


def _metadata(path: Location) -> dict[str, str]:
    """safetensors opens local files only, and a remote one is too large to fetch for this."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(length, size)))
    metadata: dict[str, str] = header.pop("__metadata__")
    expected = 8 + length + max(tensor["data_offsets"][1] for tensor in header.values())
    if size != expected:
        raise ValueError(f"{size:,} bytes of {expected:,}")
    return metadata


def restore(path: Location, method: Method, learners: Sequence[Learner]) -> None:
    weights: dict[str, Tensor] = {}
    states: dict[str, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    with local_copy(path) as file:
        tensors = load_file(file)
    for name, tensor in tensors.items():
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
