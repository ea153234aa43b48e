"""The CPUs and GPUs that each worker gets, and how many workers fit on given nodes."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from denoisemt.base.errors import InputError
from denoisemt.cluster.settings import ClusterSettings

CPU_WORKERS = 2
MOST_THREADS = 8  # small networks gain nothing from more
MOST_GROUPS = 256  # Ray shows the autoscaler only so many pending placement groups (1,000)
# By default glibc returns each step's tensors to the system, and the next step pays for the page
# faults again. Huge pages make the remaining faults cheaper. The caches of small blocks hold the
# slivers between aligned tensors, which then cannot be merged, so the heap would keep growing.
KEEP_MEMORY = {
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}

Nodes = Sequence[Mapping[str, float]]  # each node's resources, such as {"CPU": 4, "GPU": 1}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Allotment:
    """The workers of one run, and how many such runs train at once."""

    workers: int
    cpus: int  # for each worker
    gpu: bool
    restarts: int
    private: bool = False  # on a local Ray that was started for this command
    runs: int = 1

    @property
    def per_worker(self) -> dict[str, float]:
        return {"GPU": 1, "CPU": self.cpus} if self.gpu else {"CPU": self.cpus}

    @property
    def needs(self) -> str:
        amounts = {name: self.workers * each for name, each in self.per_worker.items()}
        total = " and ".join(f"{n} {name}{'s' * (n > 1)}" for name, n in amounts.items())
        size = f" (cluster.cpus_per_worker={self.cpus}, on one node)" * (self.cpus > 1)
        return f"cluster.workers={self.workers} needs {total}{size}"

    def workers_on(self, nodes: Nodes) -> int:
        """Return how many workers fit on the nodes. A worker cannot span two nodes."""
        needed = self.per_worker.items()
        return sum(int(min(node.get(name, 0) // n for name, n in needed)) for node in nodes)

    def runs_on(self, nodes: Nodes) -> int:
        return self.workers_on(nodes) // self.workers

    def shortage(self, nodes: Nodes, place: str) -> str:
        return f"{self.needs}, but {place} has room for {self.workers_on(nodes)} of those workers"

    def fitted(self, runs: int, cpus: int, gpus: int) -> "Allotment":
        """Return a copy with as many of `runs` as fit on one machine, and at least one."""
        return replace(self, runs=max(1, min(runs, self.runs_on([{"CPU": cpus, "GPU": gpus}]))))

    def group_sizes(self, runs: int, taken: int) -> list[int]:
        """Return the workers to ask for, run by run, less the room that other jobs will free."""
        whole, rest = divmod(taken, self.workers)
        return [self.workers - rest] + [self.workers] * (min(runs - whole, MOST_GROUPS) - 1)


def choices(settings: ClusterSettings, gpus: int = 0, cpus: int = CPU_WORKERS) -> list[Allotment]:
    """Return the allotments that the settings allow, the preferred one first.

    By default a run gets the `gpus` of one machine, or one GPU that a cluster has yet to add.
    """
    threads, defaults = settings.cpus_per_worker or 1, {True: gpus, False: min(CPU_WORKERS, cpus)}
    return [
        Allotment(settings.workers or defaults[gpu] or 1, threads, gpu, settings.max_restarts)
        for gpu in ((True, False) if settings.gpu == "auto" else (settings.gpu,))
    ]


def warn_of_unused_gpus(settings: ClusterSettings, allotment: Allotment, gpus: int) -> None:
    if settings.gpu == "auto" and not allotment.gpu and 0 < gpus < (settings.workers or 0):
        log.warning(
            "Training on CPUs: %d workers need a GPU each, but %d exist. Try cluster.workers=%d",
            *(settings.workers, gpus, gpus),
        )


def allot_locally(settings: ClusterSettings, runs: int) -> Allotment:
    import torch

    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # `device_count` alone also counts GPUs whose driver is too old.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    fitting = cpus // (settings.cpus_per_worker or 1)
    allowed = choices(settings, min(gpus, fitting), fitting)
    allotment = allowed[0 if gpus >= allowed[0].workers else -1].fitted(runs, cpus, gpus)
    if not allotment.runs_on(machine := [{"CPU": cpus, "GPU": gpus}]):
        shortage = allotment.shortage(machine, "this machine")
        raise InputError(f"{shortage}. Ask for less, or set cluster.address")
    warn_of_unused_gpus(settings, allotment, gpus)
    threads = min(MOST_THREADS, cpus // (allotment.workers * allotment.runs))
    return replace(allotment, cpus=settings.cpus_per_worker or threads, private=True)
