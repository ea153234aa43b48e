"""The model folder: `config.json`, `tokenizer.json` and `model.safetensors`. It stands alone."""

import hashlib
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from denoisemt.base import migrate
from denoisemt.base.credentials import one_line
from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.registry import NotRegistered
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import combined
from denoisemt.base.storage.files import atomic, local_copy, read_versioned, write_json, write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Model
from denoisemt.models.registry import find_model
from denoisemt.models.statistical.model import FirstTranslator
from denoisemt.models.statistical.translator import StatisticalTranslator
from denoisemt.translation.conventions import Conventions

FORMAT_VERSION = 1
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
FIRST = "first_translator."  # the prefix of its arrays among the weights, if it is the model


@dataclass(frozen=True)
class ModelConfig:
    """The content of `config.json`."""

    languages: list[str]
    seed: int
    method: dict[str, Any]  # the job's section, with the settings of both model and recipe
    decode: dict[str, Any]
    data: dict[str, Any]  # what the model was trained on, and what to evaluate it on
    model: str  # its name in the registry
    earlier_pairs: list[list[str]] = field(default_factory=list)  # trained before fine-tuning
    earlier_one_way: list[list[str]] = field(default_factory=list)  # likewise, in one direction

    def trained_pairs(self, *, one_way: bool) -> list[list[str]]:
        entries = [entry for entry in self.data["parallel"] if entry["train"]]
        alone = {entry["language"] for entry in self.data.get("monolingual", ())}
        # Back-translation trains both directions: of the pairs, or else of the monolingual texts.
        own = [(x["languages"], x.get("one_way", False) and not alone) for x in entries]
        own = own or [(list(pair), False) for pair in combinations(sorted(alone), 2)]
        earlier = self.earlier_one_way if one_way else self.earlier_pairs
        return earlier + [pair for pair, is_one_way in own if is_one_way == one_way]

    @cached_property
    def directions(self) -> set[tuple[str, ...]]:
        """The sources and targets that the model, or its parent, was trained on."""
        both = (way for pair in self.trained_pairs(one_way=False) for way in permutations(pair))
        return {*both, *map(tuple, self.trained_pairs(one_way=True))}

    def is_zero_shot(self, source: str, target: str) -> bool:
        return (source, target) not in self.directions

    def classes(self) -> tuple[type[Model], Any, Any]:
        """Return the model's class, its settings and its decoding settings."""
        model, parts = find_model(self.model, self.method)
        keys = {each.name for each in fields(combined(*parts))} & self.method.keys()
        settings = combined(*parts)(**{key: self.method[key] for key in keys})
        return model, settings, model.DecodeSettings(**self.decode)


@dataclass(frozen=True)
class TrainedModel:
    """A model with everything that translating and scoring need."""

    model: Model
    config: ModelConfig
    decode: Any
    seed: int
    bfloat16: bool = False  # whether it translates under autocast

    @property
    def vocabulary(self) -> Vocabulary:
        return self.model.vocabulary

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions(self.vocabulary, self.model.token_counts)

    @cached_property
    def device(self) -> torch.device:
        return self.model.device

    def is_zero_shot(self, source: str, target: str) -> bool:
        return self.config.is_zero_shot(*map(self.vocabulary.resolve_language, (source, target)))


@dataclass(frozen=True)
class ModelFolder:
    path: Location
    checkpoint: Location | None = None  # of the same run; its weights replace the folder's

    @classmethod
    def find(cls, run: Location) -> "ModelFolder":
        """Return the model of `run`, which is a run folder, a model folder or a checkpoint."""
        if run.is_file() and run.parent == RunFolder(run.parent.parent).checkpoints:
            return cls(cls.find(run.parent.parent).path, run)
        for folder in (RunFolder(run).model, run):
            if (folder / CONFIG).exists():
                return cls(folder)
        if RunFolder(run).config.exists():
            raise InputError(f"{run} has no model yet: one is written at the first validation")
        raise InputError(f"{run} is neither a run folder nor a model folder")

    def config(self) -> ModelConfig:
        content = read_versioned(self.path / CONFIG, FORMAT_VERSION)
        try:
            config = ModelConfig(**migrate.model_config(content))
            config.classes()
        except NotRegistered as error:
            raise InputError(f"{self.path} cannot be loaded: {error}") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"damaged, or from a later release ({error})"
            raise InputError(f"{self.path / CONFIG}: {cause}") from error
        return config

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.path / TOKENIZER, self.config().languages)

    def load(self, device: torch.device) -> TrainedModel:
        config, vocabulary = self.config(), self.vocabulary()
        model_class, settings, decode = config.classes()
        weights = self.path / WEIGHTS
        try:
            with local_copy(weights) as file:
                tensors = load_file(file)
            counts, ratios = tensors.pop("token_counts"), tensors.pop("length_ratios", None)
            names = [name for name in tensors if name.startswith(FIRST)]
            first = {name.removeprefix(FIRST): tensors.pop(name).numpy() for name in names}
            if self.checkpoint:
                weights, first = self.checkpoint, {}
                tensors |= _checkpoint_weights(weights, set(tensors))
            with torch.random.fork_rng(devices=[]):
                model = model_class(settings, vocabulary, counts)
            if ratios is not None:
                model.lengths.ratios.copy_(ratios)
                model.lengths.is_fitted = True
            model.network.load_state_dict(
                {name.removeprefix("network."): tensor for name, tensor in tensors.items()}
            )
        except StorageError:
            raise
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"{weights}: missing or damaged ({one_line(error)})") from error
        if first:
            model = FirstTranslator(model, StatisticalTranslator(first))
        return TrainedModel(model.to(device).eval(), config, decode, config.seed)

    def save(self, trained: TrainedModel, first: StatisticalTranslator | None = None) -> None:
        """Only the weights change within a run, so the folder is consistent at every moment.

        Given a `first` translator, the folder translates with that, and not with the network.
        """
        write_text(self.path / TOKENIZER, trained.vocabulary.tokenizer.to_str())
        write_json(self.path / CONFIG, {"format_version": FORMAT_VERSION, **asdict(trained.config)})
        weights = trained.model.network.state_dict(prefix="network.")
        weights["token_counts"] = trained.model.token_counts
        weights["length_ratios"] = trained.model.lengths.ratios
        for name, array in first.arrays.items() if first else ():
            weights[FIRST + name] = torch.from_numpy(array)
        with atomic(self.path / WEIGHTS) as draft:
            save_file(weights, draft)
            # safetensors makes its file private, unlike the folder's other files.
            if isinstance(self.path, Path):
                draft.chmod((self.path / CONFIG).stat().st_mode)

    def weights_digest(self) -> str | None:
        """Return the SHA-256 of the weights, or None if there are none."""
        if not (weights := self.checkpoint or self.path / WEIGHTS).exists():
            return None
        digest = hashlib.sha256()
        with weights.open("rb") as file:
            while block := file.read(1 << 24):
                digest.update(block)
        return digest.hexdigest()


def _checkpoint_weights(checkpoint: Location, names: set[str]) -> dict[str, torch.Tensor]:
    """Read the network's weights from a checkpoint, the averaged ones if it has them."""
    with local_copy(checkpoint) as file:
        tensors = load_file(file)
    return {n: tensors.get(f"method/average.model.{n}", tensors[f"method/{n}"]) for n in names}
