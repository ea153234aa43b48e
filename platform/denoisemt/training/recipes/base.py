"""The interface of a recipe."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from denoisemt.base.registry import Registry
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import Section
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings
from denoisemt.models.base import Model
from denoisemt.training.method import Method
from denoisemt.training.peers import Peers
from denoisemt.training.settings import Plan

Log = Callable[[Mapping[str, float]], None]  # It adds metrics to the run's history.


class Recipe(ABC):
    """A recipe gives a model its tasks. The job's `method` section has the settings of both."""

    registry: ClassVar[Registry["Recipe"]] = Registry(
        "recipe", "denoisemt.training.recipes.unsupervised"
    )
    Settings: ClassVar[type] = Section
    not_inherited: ClassVar[tuple[str, ...]] = ()  # settings that fine-tuning resets to defaults
    fixed: ClassVar[tuple[str, ...]] = ()  # settings that fine-tuning may not change

    def __init__(self, settings: Any, data: DataSettings) -> None:
        self.settings, self.data = settings, data

    @property
    def extras(self) -> tuple[str, ...]:
        """Name what `prepare` adds only with these settings. It is part of the cache's key."""
        return ()

    def check(self) -> None:  # noqa: B027
        """Raise InputError if the recipe cannot learn from this kind of data."""

    def prepare(self, corpus: PreparedCorpus, cache: Path) -> None:  # noqa: B027
        """Add to the prepared corpus whatever `build` needs. It runs before any worker starts."""

    def set_up(  # noqa: B027
        self, plan: Plan, corpus: PreparedCorpus, peers: Peers, log: Log
    ) -> None:
        """Do any work that the workers share, before `build`. Only rank zero may `log`."""

    @abstractmethod
    def build(self, model: Model, corpus: PreparedCorpus, run: RunFolder) -> Method:
        """Return the method for a new model. Any checkpoint is restored afterwards."""
