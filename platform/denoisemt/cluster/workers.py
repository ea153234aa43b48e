"""The loop on Ray Train's workers. Ray places the processes, and stays out of each step."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch

from denoisemt.base.errors import InputError, StorageError, TrainingError
from denoisemt.base.storage.credentials import one_line
from denoisemt.cluster.capacity import refuse_unseen
from denoisemt.cluster.rendezvous import FileRendezvous
from denoisemt.cluster.resources import KEEP_MEMORY, Allotment
from denoisemt.training.settings import EarlyStopping, Plan

# What a worker says when a peer is gone.
LOST_PEER = ("gloo", "nccl", "connection reset", "connection closed", "diststore", "distnetwork")


class _LeanTrainer(ray.train.torch.TorchTrainer):  # type: ignore[misc]
    """Without helpers that each cost a process, and seconds of imports, at every start."""

    def _create_default_callbacks(self) -> list[Any]:
        unused = {"DatasetsCallback"}
        if isinstance(self.backend_config, FileRendezvous):  # a private Ray ends with its driver
            unused.add("PlacementGroupCleanerCallback")
        callbacks = super()._create_default_callbacks()
        return [each for each in callbacks if type(each).__name__ not in unused]


def fit(
    plan: Plan,
    allotment: Allotment,
    scratch: Path,
    warn: Callable[[str], None],
    early_stopping: EarlyStopping | None = None,
) -> list[str]:
    """Train's own retries would also repeat a failure that is certain to come again."""
    restarts = 0
    while True:
        try:
            return _attempt(plan, allotment, scratch / str(restarts), early_stopping)
        except ray.train.TrainingFailedError as error:
            rank, cause = _cause(error)
            line = one_line(cause)
            if isinstance(cause, InputError | TrainingError):
                raise type(cause)(line) from error
            if not _may_pass(cause):
                kind = type(cause).__name__
                raise TrainingError(f"worker {rank} failed: {kind}: {line}") from error
            event = line if isinstance(cause, StorageError) else "a worker or its node died"
            if restarts == allotment.restarts:
                raise TrainingError(
                    f"{event}, and cluster.max_restarts={restarts} is used up; "
                    "the same command resumes"
                ) from error
        restarts += 1
        warn(f"{event}; restart {restarts} of {allotment.restarts}, from the last checkpoint")


def _attempt(
    plan: Plan, allotment: Allotment, scratch: Path, early_stopping: EarlyStopping | None
) -> list[str]:
    scratch.mkdir(parents=True, exist_ok=True)
    backend = "nccl" if allotment.gpu else "gloo"
    trainer = _LeanTrainer(
        _work,
        train_loop_config={
            "plan": plan,
            "threads": allotment.cpus,
            "early_stopping": early_stopping,
        },
        torch_config=FileRendezvous(backend, path=str(scratch / "rendezvous"))
        if allotment.private
        else ray.train.torch.TorchConfig(backend),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allotment.workers,
            use_gpu=allotment.gpu,
            resources_per_worker={"CPU": allotment.cpus},
        ),
        # A path that Ray has seen would resume whatever ran there; the run folder decides that.
        run_config=ray.train.RunConfig(
            name="train",
            storage_path=str(scratch),
            worker_runtime_env={"env_vars": KEEP_MEMORY},
            failure_config=ray.train.FailureConfig(max_preemption_failures=0),
        ),
    )
    digests: list[str] = trainer.fit().return_value
    return digests


def _work(config: dict[str, Any]) -> list[str]:
    from denoisemt.training.peers import Peers
    from denoisemt.training.worker import train_and_test

    plan: Plan = config["plan"]
    if plan.lock and not plan.lock.is_held():
        refuse_unseen(plan.folder, ray.util.get_node_ip_address())
    torch.set_num_threads(config["threads"])
    return train_and_test(plan, Peers.join(ray.train.torch.get_device()), config["early_stopping"])


def _cause(error: Exception) -> tuple[int, Exception]:
    """When a worker fails, its peers lose their connection, which says nothing."""
    failures = getattr(error, "worker_failures", None) or {0: error}
    causes = {rank: getattr(each, "_base_exc", each) for rank, each in failures.items()}
    return min(causes.items(), key=lambda each: (_may_pass(each[1]), _lost_peer(each[1])))


def _lost_peer(cause: Exception) -> bool:
    text = repr(cause).lower()
    return any(word in text for word in LOST_PEER)


def _may_pass(cause: Exception) -> bool:
    if isinstance(cause, InputError | TrainingError):
        return False
    from_ray = type(cause).__module__.startswith("ray.")
    return from_ray or isinstance(cause, StorageError) or _lost_peer(cause)
