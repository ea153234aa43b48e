"""The `cluster` section of a job."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import Section, setting


@dataclass(frozen=True)
class ClusterSettings(Section):
    address: str | None = setting(
        None, "The Ray cluster to join. If null, `RAY_ADDRESS`, or else a private local Ray."
    )
    workers: int | None = setting(
        None, "DDP workers. If null, one for each GPU of a machine, or 2 without GPUs.", ge=1
    )
    gpu: Literal["auto"] | bool = setting(
        "auto", "Give each worker a GPU. `auto` does if the cluster has enough, or can add enough."
    )
    cpus_per_worker: int | None = setting(
        None,
        "Threads for each worker. If null, 1 on a cluster; locally, the cores are divided among "
        "the workers, up to 8 each.",
        ge=1,
    )
    max_restarts: int = setting(5, "How many times one launch restarts workers that died.", ge=0)
