"""The `train` section of a job, and all else that the loop is told."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import Section, setting
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.locks import RunLock
from denoisemt.data.settings import DataSettings

# Given the step and a validation's metrics, it says whether training is to go on.
EarlyStopping = Callable[[int, Mapping[str, float]], bool]
# Every worker calls it after each checkpoint, with the step, the file and the newest metrics.
CheckpointListener = Callable[[int, Location, Mapping[str, float]], None]


@dataclass(frozen=True)
class TrainSettings(Section):
    steps: int = setting(20_000, "Optimiser steps.", ge=1)
    init_from: str | None = setting(None, "Fine-tune the model of this run, or this model folder.")
    max_minutes: float | None = setting(
        None, "End sooner, after this long in the loop. Validation counts.", gt=0
    )
    batch_size: int = setting(128, "Sentences in a step, over all workers.", ge=1)
    accumulation: int = setting(1, "Passes that each worker splits its share into.", ge=1)
    batch_by_length: bool = setting(True, "Put sentences of like length together.")
    optimizer: Literal["adamw", "muon"] | None = setting(
        None, "`muon` leaves all but hidden matrices to AdamW. If null, `muon` for a transformer."
    )
    muon_rate: float = setting(0.01, "Muon's learning rate, at its peak.", gt=0)
    learning_rate: float = setting(0.003, "AdamW's, at its peak.", gt=0)
    beta1: float = setting(0.9, "AdamW's β₁.", ge=0, lt=1)
    beta2: float = setting(0.98, "AdamW's β₂.", ge=0, lt=1)
    weight_decay: float = setting(0.05, "On matrices only. With 0, AdamW is Adam.", ge=0)
    clip_norm: float | None = setting(1.0, "The largest norm of a step's gradient.", gt=0)
    warmup_steps: int = setting(300, "Steps of linear rise from zero.", ge=0)
    decay: Literal["linear", "none"] = setting(
        "linear", "`linear` reaches zero at `steps` or `max_minutes`, whichever comes first."
    )
    gamma: float = setting(1.0, "Multiplies the learning rate after each epoch.", gt=0, le=1)
    precision: Literal["auto", "fastest", "float32", "bfloat16"] = setting(
        "auto", "`auto` is bfloat16 on a GPU that has it; `fastest` on such a CPU as well."
    )
    validate_every: int = setting(1000, "Steps between validations; the last step has one.", ge=1)
    validation_lines: int | None = setting(
        None, "Validate on the first lines of each direction only, to save time.", ge=1
    )
    max_copy_rate: float = setting(
        0.5, "On monolingual data, never choose a model that copies more sentences.", ge=0, lt=1
    )
    checkpoint_every: int = setting(500, "Steps between checkpoints; validations add one.", ge=1)
    log_every: int = setting(20, "Steps between points of the curves.", ge=1)


@dataclass(frozen=True)
class Subset:
    """The first lines of each test set, decoded in a way that is too slow for all."""

    lines: int
    decode: Any

    def folder(self, run: Location) -> Location:
        digest = derive_key(asdict(self.decode)) % 16**8
        return RunFolder(run).evaluation(f"first-{self.lines}-{digest:08x}")


@dataclass(frozen=True)
class Plan:
    """Ray may print it, so as text it holds no credentials."""

    folder: Location  # the run's
    corpus: Location  # a prepared corpus
    seed: int
    data: DataSettings = field(repr=False)
    method: Any
    decode: Any
    train: TrainSettings = field(repr=False)
    origin: Location | None = None  # the model to fine-tune
    lock: RunLock | None = None
    subsets: tuple[Subset, ...] = ()
