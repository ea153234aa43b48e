"""Join a Ray Train worker to its peers in torch's process group.

`TorchTrainer` would do this too, but it always opens a TCP store, which listens on every interface
and looks its peers up in DNS.
"""

import os
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import psutil
import ray.train.torch
import torch
from ray.train.collective import broadcast_from_rank_zero
from torch import distributed
from torch.distributed import FileStore, Store, TCPStore  # type: ignore[attr-defined]

TIMEOUT = timedelta(minutes=30)  # a worker may wait this long for another one's validation


def join_process_group(gpu: bool, folder: Path | None) -> torch.device:
    """Return this worker's device. Workers on one machine can meet in a `folder`."""
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    device: torch.device = ray.train.torch.get_device() if gpu else torch.device("cpu")
    if gpu:
        torch.cuda.init()  # its error says what is wrong with the driver, or with the build
        torch.cuda.set_device(device)
    store: Store
    if folder:  # Each restart needs a new file.
        store = FileStore(str(folder / broadcast_from_rank_zero(uuid4().hex)), size)
    else:
        store = _tcp_store(rank, size)
    backend = "cpu:gloo,cuda:nccl" if gpu else "gloo"  # The clock is shared on the host.
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=TIMEOUT
    )
    # NCCL connects at the first exchange, and a broken set-up must fail here, not in a step.
    probe = torch.ones(1, device=device)
    distributed.all_reduce(probe)
    probe.item()
    return device


def _tcp_store(rank: int, size: int) -> Store:
    host = ray.util.get_node_ip_address()
    # Gloo would use the host name's address, which on Debian and Ubuntu is 127.0.1.1.
    for interface, addresses in psutil.net_if_addrs().items():
        if host in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if rank > 0:
        host, port = broadcast_from_rank_zero(None)
        return TCPStore(host, port, size, timeout=TIMEOUT)
    store = TCPStore(host, 0, size, True, TIMEOUT, wait_for_workers=False)
    broadcast_from_rank_zero((host, store.port))
    return store
