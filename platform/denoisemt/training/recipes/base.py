"""The interface of a recipe."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

from torch import Tensor

from denoisemt.base.run_folder import RunFolder
from denoisemt.data.batch import Batch
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings
from denoisemt.models.base import Model
from denoisemt.training.method import Method


class Recipe(ABC):
    """A recipe gives a model its tasks. The job's `method` section has the settings of both."""

    Settings: ClassVar[type]
    not_inherited: ClassVar[tuple[str, ...]] = ()  # settings that fine-tuning resets to defaults
    fixed: ClassVar[tuple[str, ...]] = ()  # settings that fine-tuning may not change

    def __init__(self, settings: Any, data: DataSettings) -> None:
        self.settings, self.data = settings, data
        # For `train.teacher`, the trainer sets this to look up a batch's translations.
        self.teacher: Callable[[Batch], Tensor] | None = None

    @property
    def default_tokenizer(self) -> Literal["lossless", "wordpiece"]:
        return "lossless"

    @property
    def extras(self) -> tuple[str, ...]:
        """Name what `prepare` adds only with these settings. It is part of the cache's key."""
        return ()

    def check(self) -> None:  # noqa: B027
        """Raise InputError if the recipe cannot learn from this kind of data."""

    def prepare(self, corpus: PreparedCorpus, cache: Path) -> None:  # noqa: B027
        """Add to the prepared corpus whatever `build` needs. It runs before any worker starts."""

    @abstractmethod
    def build(self, model: Model, corpus: PreparedCorpus, run: RunFolder) -> Method:
        """Return the method for a new model. Any checkpoint is restored afterwards."""
