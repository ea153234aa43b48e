"""Checkpoints. Each is a single safetensors file, so an incomplete one can be recognised."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.base import migrate
from denoisemt.base.errors import InputError, StorageError, TrainingError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import atomic, local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.training.method import Learner, Method
from denoisemt.training.schedule import Progress

FORMAT_VERSION = 1
KEEP = 2
# The format's names for a method's state, by the prefix of its name in the `state_dict`.
STORED_PREFIXES = {
    "model.": "",
    "adversary.": "discriminator.",
    "task_modules.cd.frozen.network.": "frozen.",
    "task_modules.cd.": "",
}

log = logging.getLogger(__name__)


def save(run: Location, method: Method, learners: Sequence[Learner], progress: Progress) -> None:
    tensors = {_stored_name(name): tensor for name, tensor in method.state_dict().items()}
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
    # A checkpoint of a later step can only be a damaged one that this launch skipped.
    present = listed(run)
    kept = [each for each in present if each.name <= path.name][:KEEP]
    for stale in set(present) - set(kept):
        stale.unlink(missing_ok=True)


def path_at(run: Location, step: int) -> Location:
    return RunFolder(run).checkpoints / f"step-{step:09d}.safetensors"


def listed(run: Location) -> list[Location]:
    """Return the run's checkpoint files, the newest first."""
    found: list[Location] = [*RunFolder(run).checkpoints.glob("step-*.safetensors")]
    return sorted(found, key=lambda path: path.name, reverse=True)


def latest(run: Location) -> tuple[Location, Progress] | None:
    """Return the newest undamaged checkpoint, if the run has any."""
    paths = listed(run)
    for path in paths:
        try:
            metadata = _metadata(path)
        except (ValueError, KeyError) as error:
            log.warning("%s is damaged, and is skipped (%s)", path, error)
            continue
        if metadata["format_version"] != str(FORMAT_VERSION):
            raise InputError(f"{path}: a later release wrote this checkpoint; upgrade denoisemt")
        return path, Progress(**migrate.progress(json.loads(metadata["progress"])))
    if paths:
        raise InputError(f"every checkpoint in {paths[0].parent} is damaged; use a new run.name")
    return None


def _metadata(path: Location) -> dict[str, str]:
    """Read only the header. The library would need a remote file to be downloaded whole."""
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
    with local_copy(path) as file:
        tensors = load_file(file)
    method.load_state_dict({name: tensors.pop(_stored_name(name)) for name in method.state_dict()})
    states: dict[str, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for name, tensor in tensors.items():
        _, owner, index, key = name.split("/")
        states[owner][int(index)][key] = tensor.clone()  # Release the memory-mapped file.
    for learner in learners:
        fresh = learner.optimizer.state_dict()
        learner.optimizer.load_state_dict(fresh | {"state": dict(states[learner.name])})


def _stored_name(name: str) -> str:
    prefix = next((each for each in STORED_PREFIXES if name.startswith(each)), "")
    return f"method/{STORED_PREFIXES.get(prefix, '')}{name.removeprefix(prefix)}"
