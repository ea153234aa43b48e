"""Join a Ray Train worker to its peers in torch's process group.

`TorchTrainer` would do this too, but it imports torch in the driver and in Train's controller, and
it always opens a TCP store, which listens on every interface and looks its peers up in DNS.
"""

from datetime import timedelta
from pathlib import Path

import ray.train.collective
import ray.train.torch
import torch
from torch import distributed
from torch.distributed import FileStore, Store, TCPStore  # type: ignore[attr-defined]

TIMEOUT = timedelta(minutes=30)  # a worker may wait this long for another one's validation


def join_process_group(gpu: bool, file: Path | None) -> torch.device:
    """Return this worker's device. Workers on one machine can meet through a `file`."""
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    device: torch.device = ray.train.torch.get_device() if gpu else torch.device("cpu")
    if gpu:
        torch.cuda.init()  # its error says what is wrong with the driver, or with the build
        torch.cuda.set_device(device)
    store = FileStore(str(file), size) if file else _tcp_store(rank, size)
    distributed.init_process_group(
        "nccl" if gpu else "gloo", store=store, rank=rank, world_size=size, timeout=TIMEOUT
    )
    # NCCL connects at the first exchange, and a broken set-up must fail here, not in a step.
    probe = torch.ones(1, device=device)
    distributed.all_reduce(probe)
    probe.item()
    return device


def _tcp_store(rank: int, size: int) -> Store:
    if rank > 0:
        host, port = ray.train.collective.broadcast_from_rank_zero(None)
        return TCPStore(host, port, size, timeout=TIMEOUT)
    host = ray.util.get_node_ip_address()
    store = TCPStore(host, 0, size, True, TIMEOUT, wait_for_workers=False)
    ray.train.collective.broadcast_from_rank_zero((host, store.port))
    return store
