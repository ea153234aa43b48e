"""The `train` section of a job, and the plan that the workers are given."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from denoisemt.base.locks import RunLock
from denoisemt.base.plugins import Plugin
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import Section, setting
from denoisemt.base.storage.locations import Location
from denoisemt.data.settings import DataSettings
from denoisemt.training.teacher import Teacher

# Given the step and a validation's metrics, it returns whether training should continue.
EarlyStopping = Callable[[int, Mapping[str, float]], bool]


@dataclass(frozen=True)
class TrainSettings(Section):
    steps: int = setting(20_000, "Optimiser steps.", ge=1)
    init_from: str | None = setting(None, "Fine-tune the model of this run, or this model folder.")
    teacher: str | None = setting(None, "Learn from this run's translations of the training text.")
    max_minutes: float | None = setting(
        None, "Stop after this many minutes of training, including validation.", gt=0
    )
    patience: int | None = setting(
        None, "Stop after this many validations in a row without a better score.", ge=1
    )
    batch_size: int = setting(128, "Sentences in a step, over all workers.", ge=1)
    batch_tokens: int | None = setting(
        None,
        "Tokens on each side of a step, on average, over all workers. It replaces `batch_size`.",
        ge=1,
    )
    accumulation: int = setting(
        1, "Gradient accumulation: forward passes per step on each worker.", ge=1
    )
    batch_by_length: bool = setting(True, "Batch sentences of similar length together.")
    optimizer: Literal["adamw", "muon"] | None = setting(
        None,
        "`muon` still uses AdamW outside hidden matrices. If null, `muon` for transformers.",
    )
    muon_rate: float = setting(0.01, "Muon's peak learning rate.", gt=0)
    learning_rate: float = setting(0.003, "AdamW's peak learning rate.", gt=0)
    beta1: float = setting(0.9, "AdamW's β₁.", ge=0, lt=1)
    beta2: float = setting(0.98, "AdamW's β₂.", ge=0, lt=1)
    weight_decay: float = setting(0.05, "Weight decay, on matrices only.", ge=0)
    clip_norm: float | None = setting(1.0, "The gradient is clipped to this norm.", gt=0)
    warmup_steps: int = setting(300, "Steps of linear learning-rate warm-up.", ge=0)
    decay: Literal["linear", "none"] = setting(
        "linear", "`linear` reaches zero at `steps` or `max_minutes`, whichever comes first."
    )
    gamma: float = setting(1.0, "Multiplies the learning rate after each epoch.", gt=0, le=1)
    averaging: float = setting(
        0.0,
        "Validate and keep the weights' average over about this fraction of the steps so far.",
        ge=0,
        le=1,
    )
    average_translates: bool = setting(
        False, "Back-translate with that average, and not with the latest weights."
    )
    share_spelling: bool = setting(
        False, "Share each update among the embeddings of tokens with the same character n-grams."
    )
    precision: Literal["auto", "fastest", "float32", "bfloat16"] = setting(
        "auto", "`auto` is bfloat16 on a GPU that has it; `fastest` also on a CPU that has it."
    )
    validate_every: int = setting(1000, "Steps between validations; the last step has one.", ge=1)
    validation_lines: int | None = setting(
        None, "Validate on the first lines of each direction only, to save time.", ge=1
    )
    select_by: Literal["bleu", "chrf", "loss"] = setting(
        "bleu", "The validation score that chooses the model, and that `patience` watches."
    )
    max_copy_rate: float = setting(
        0.5,
        "With monolingual data, never keep a model that copies more than this fraction.",
        ge=0,
        lt=1,
    )
    checkpoint_every: int = setting(500, "Steps between checkpoints; validations add one.", ge=1)
    checkpoint_minutes: float = setting(5.0, "The most minutes between checkpoints.", gt=0)
    log_every: int = setting(20, "Steps between logged metrics.", ge=1)


@dataclass(frozen=True)
class Subset:
    """The first lines of each test set, for decoding settings that are too slow for the whole."""

    lines: int
    decode: Any

    def folder(self, run: Location) -> Location:
        digest = derive_key(asdict(self.decode)) % 16**8
        return RunFolder(run).evaluation(f"first-{self.lines}-{digest:08x}")


@dataclass(frozen=True)
class Plan:
    """What the workers need to train. Ray may print it, so its repr holds no credentials."""

    plugins: tuple[Plugin, ...]  # They come first, as unpickling the rest needs their classes.
    folder: Location  # the run's
    corpus: Location  # a prepared corpus
    seed: int
    data: DataSettings = field(repr=False)
    method: Any
    decode: Any
    train: TrainSettings = field(repr=False)
    portable_data: dict[str, Any] = field(repr=False)  # `data`, as the model folder stores it
    parent: Location | None = None  # the model to fine-tune
    teacher: Teacher | None = None
    lock: RunLock | None = None
    subsets: tuple[Subset, ...] = ()
