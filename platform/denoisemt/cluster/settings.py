"""The `cluster` section of a job."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.settings.fields import Section, setting


@dataclass(frozen=True)
class ClusterSettings(Section):
    address: str | None = setting(None, "Ray's. If null, `RAY_ADDRESS`, else a private local Ray.")
    workers: int = setting(2, "DDP workers.", ge=1)
    gpu: Literal["auto"] | bool = setting(
        "auto", "Give each worker a GPU. `auto` does if the cluster has any."
    )
    cpus_per_worker: int | None = setting(
        None, "Threads for each worker. If null, an equal share of a local machine, else 1.", ge=1
    )
