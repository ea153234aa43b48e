"""What Ray Train offers no public API for. tests/cluster/test_ray_private.py checks it."""

from typing import Any

from ray.train.v2._internal.exceptions import WorkerGroupStartupFailedError
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

__all__ = ["LeanTrainer", "WorkerGroupStartupFailedError"]


class LeanTrainer(DataParallelTrainer):  # type: ignore[misc]
    """The base of `TorchTrainer`, which imports no torch, without helpers that we do not use."""

    def __init__(self, *arguments: Any, private: bool, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # We use no Ray Data, and the cleaner needs the dashboard, which a private Ray lacks.
        self.unused = ["DatasetsCallback"] + ["PlacementGroupCleanerCallback"] * private

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ not in self.unused]
