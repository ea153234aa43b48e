"""What each worker is given, of the CPUs and GPUs that there are."""

import logging
import os
from dataclasses import dataclass, replace

import torch

from denoisemt.base.errors import InputError
from denoisemt.cluster.settings import ClusterSettings

# Small networks gain nothing from more threads.
MOST_THREADS = 8
# By default glibc hands each step's tensors back to the system, and the next step pays for
# their pages again. Huge pages make those that it still needs cheaper.
KEEP_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Allotment:
    workers: int
    cpus: int  # for each worker
    gpu: bool
    restarts: int
    private: bool = False  # on a Ray of its own
    runs: int = 1  # at once, each with such workers

    def fitted(self, runs: int, cpus: int, gpus: int) -> "Allotment":
        """With as many of `runs` as there is room for, and at least one."""
        room = min(cpus // self.cpus, gpus if self.gpu else cpus) // self.workers
        return replace(self, runs=max(1, min(runs, room)))

    def shortage(self, cpus: int, gpus: int) -> str | None:
        for name, each, found in (("CPUs", self.cpus, cpus), ("GPUs", int(self.gpu), gpus)):
            if self.workers * each > found:
                return (
                    f"cluster.workers={self.workers} needs {self.workers * each} {name}, of {found}"
                )
        return None


def allot(settings: ClusterSettings, gpus: int, threads: int = 1) -> Allotment:
    gpu = gpus >= settings.workers if settings.gpu == "auto" else settings.gpu
    if gpus and settings.gpu == "auto" and not gpu:
        log.warning(
            "Training on CPUs, as %d workers cannot share %d GPUs; try cluster.workers=%d",
            *(settings.workers, gpus, gpus),
        )
    return Allotment(
        settings.workers, settings.cpus_per_worker or threads, gpu, settings.max_restarts
    )


def allot_locally(settings: ClusterSettings, runs: int) -> Allotment:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    gpus = torch.cuda.device_count()
    allotment = allot(settings, gpus).fitted(runs, cpus, gpus)
    if shortage := allotment.shortage(cpus, gpus):
        raise InputError(f"{shortage} on this machine; ask for less, or set cluster.address")
    threads = min(MOST_THREADS, cpus // (allotment.workers * allotment.runs))
    return replace(allotment, cpus=settings.cpus_per_worker or threads, private=True)
