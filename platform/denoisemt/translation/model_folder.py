"""The model folder: `config.json`, `tokenizer.json` and `model.safetensors`. It stands alone."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.credentials import one_line
from denoisemt.base.storage.files import atomic, local_copy, read_versioned, write_json, write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Method
from denoisemt.models.registry import find_method

FORMAT_VERSION = 1
WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class TrainedModel:
    method: Method
    settings: Any  # the method's own section
    decode: Any
    vocabulary: Vocabulary
    token_counts: Tensor  # [languages, vocabulary], in the training text
    seed: int
    data: dict[str, Any]  # the job's `data` section: what was trained, and what to evaluate on
    earlier_pairs: list[list[str]] = field(default_factory=list)  # trained before fine-tuning
    bfloat16: bool = False  # when it translates

    @property
    def device(self) -> torch.device:
        return next(self.method.parameters()).device

    @property
    def trained_pairs(self) -> list[list[str]]:
        own = [entry["languages"] for entry in self.data["parallel"] if entry["train"]]
        return self.earlier_pairs + own

    def is_zero_shot(self, source: str, target: str) -> bool:
        pair = {self.vocabulary.known_as(source), self.vocabulary.known_as(target)}
        alone = {entry["language"] for entry in self.data.get("monolingual", ())}
        return pair not in map(set, self.trained_pairs) and not pair <= alone

    def save(self, folder: Location) -> None:
        """Within a run only the weights differ, so a folder is whole at every moment."""
        config = {
            "format_version": FORMAT_VERSION,
            "languages": self.vocabulary.languages,
            "seed": self.seed,
            "method": asdict(self.settings),
            "decode": asdict(self.decode),
            "data": self.data,
            "earlier_pairs": self.earlier_pairs,
        }
        write_text(folder / "tokenizer.json", self.vocabulary.tokenizer.to_str())
        write_json(folder / "config.json", config)
        weights = self.method.network.state_dict(prefix="network.")
        with atomic(folder / WEIGHTS) as draft:
            save_file({**weights, "token_counts": self.token_counts}, draft)
            # safetensors makes its files private; a model is as readable as its folder's others.
            if isinstance(folder, Path):
                draft.chmod((folder / "config.json").stat().st_mode)

    @classmethod
    def load(cls, folder: Location, device: torch.device) -> "TrainedModel":
        config = read_config(folder)
        kind = find_method(config["method"]["name"])
        settings = kind.Settings(**config["method"])
        decode = kind.DecodeSettings(**config["decode"])
        vocabulary = Vocabulary.read(folder / "tokenizer.json", config["languages"])
        try:
            with local_copy(folder / WEIGHTS) as file:
                tensors = load_file(file)
            token_counts = tensors.pop("token_counts")
            with torch.random.fork_rng(devices=[]):
                method = kind(settings, vocabulary, token_counts)
            method.network.load_state_dict(
                {name.removeprefix("network."): tensor for name, tensor in tensors.items()}
            )
        except StorageError:
            raise
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            cause = one_line(error)
            raise InputError(f"{folder / WEIGHTS}: missing or damaged ({cause})") from error
        history = config["seed"], config["data"], config["earlier_pairs"]
        return cls(method.to(device).eval(), settings, decode, vocabulary, token_counts, *history)


def read_config(folder: Location) -> dict[str, Any]:
    """A model's `config.json`, checked."""
    path = folder / "config.json"
    config = read_versioned(path, FORMAT_VERSION)
    config.setdefault("earlier_pairs", [])
    try:
        kind = find_method(config["method"]["name"])
        kind.Settings(**config["method"])
        kind.DecodeSettings(**config["decode"])
        for key in {"languages", "seed", "data"} - config.keys():
            raise KeyError(key)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or from a later release ({error})") from error
    return config


def find_model(run: Location) -> Location:
    """The model folder of `run`, which is a run folder or a model folder."""
    for folder in (RunFolder(run).model, run):
        if (folder / "config.json").exists():
            return folder
    if RunFolder(run).config.exists():
        raise InputError(f"{run} has no model yet: one is written at the first validation")
    raise InputError(f"{run} is neither a run folder nor a model folder")


def weights_digest(folder: Location) -> str:
    digest = hashlib.sha256()
    with (folder / WEIGHTS).open("rb") as file:
        while block := file.read(1 << 24):
            digest.update(block)
    return digest.hexdigest()
