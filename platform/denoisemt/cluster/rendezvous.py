"""How the workers of a private Ray find each other: through a file.

Train's own way is torch's TCPStore, which listens on every interface and asks DNS for the name of
each worker that connects.
"""

from dataclasses import dataclass
from typing import Any

import ray
from ray.train.torch import TorchConfig
from ray.train.torch.config import _set_torch_distributed_env_vars, _TorchBackend
from torch import distributed


@dataclass
class FileRendezvous(TorchConfig):  # type: ignore[misc]
    path: str = ""

    @property
    def backend_cls(self) -> type:
        return _FileBackend


class _FileBackend(_TorchBackend):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: FileRendezvous) -> None:
        size = len(worker_group)
        joining = [
            worker_group.execute_single_async(rank, _join, backend_config, rank, size)
            for rank in range(size)
        ]
        ray.get(joining)


def _join(config: FileRendezvous, rank: int, size: int) -> None:
    _set_torch_distributed_env_vars()
    store = distributed.FileStore(config.path, size)  # type: ignore[attr-defined]
    distributed.init_process_group(config.backend, store=store, rank=rank, world_size=size)
