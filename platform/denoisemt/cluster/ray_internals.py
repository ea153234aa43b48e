"""What Ray Train offers no public API for. tests/cluster/test_ray_private.py checks it."""

from typing import Any

from ray.data._internal.cluster_autoscaler.default_autoscaling_coordinator import (
    get_or_create_autoscaling_coordinator as start_coordinator,
)
from ray.train.v2._internal.exceptions import WorkerGroupStartupFailedError
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

__all__ = ["LeanTrainer", "WorkerGroupStartupFailedError", "start_coordinator"]


class LeanTrainer(DataParallelTrainer):  # type: ignore[misc]
    """`TorchTrainer`'s base class, which imports no torch, less two helper processes."""

    def __init__(self, *arguments: Any, private: bool, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # We use no Ray Data, and the cleaner needs the dashboard, which a private Ray lacks.
        self.unused = ["DatasetsCallback"] + ["PlacementGroupCleanerCallback"] * private

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ not in self.unused]
