"""The `cluster` section of a job."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import Section, setting


@dataclass(frozen=True)
class ClusterSettings(Section):
    address: str | None = setting(None, "Ray's. If null, `RAY_ADDRESS`, else a private local Ray.")
    workers: int = setting(2, "DDP workers.", ge=1)
    gpu: Literal["auto"] | bool = setting(
        "auto", "Give each worker a GPU. `auto` does if there are enough."
    )
    cpus_per_worker: int | None = setting(
        None,
        "Threads for each worker. If null, a share of this machine up to 8; on a cluster, 1.",
        ge=1,
    )
    max_restarts: int = setting(5, "Times that a launch starts dead workers again.", ge=0)
