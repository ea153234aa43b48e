"""The loop on Ray Train's workers. Ray places the processes, and stays out of each step."""

from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch

from denoisemt.cluster.rendezvous import FileRendezvous
from denoisemt.cluster.resources import KEEP_MEMORY, Allotment
from denoisemt.errors import InputError, TrainingError
from denoisemt.training.settings import Judge, Plan


def fit(
    plan: Plan, allotment: Allotment, scratch: Path, *, local: bool, judge: Judge | None = None
) -> list[str]:
    scratch.mkdir(parents=True, exist_ok=True)
    backend = "nccl" if allotment.gpu else "gloo"
    trainer = ray.train.torch.TorchTrainer(
        _work,
        train_loop_config={"plan": plan, "threads": allotment.cpus, "judge": judge},
        torch_config=FileRendezvous(backend, path=str(scratch / "rendezvous"))
        if local
        else ray.train.torch.TorchConfig(backend),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allotment.workers,
            use_gpu=allotment.gpu,
            resources_per_worker={"CPU": allotment.cpus},
        ),
        # A path that Ray has seen would resume whatever ran there; the run folder decides that.
        run_config=ray.train.RunConfig(
            name="train", storage_path=str(scratch), worker_runtime_env={"env_vars": KEEP_MEMORY}
        ),
    )
    try:
        digests: list[str] = trainer.fit().return_value
    except ray.train.TrainingFailedError as error:
        raise TrainingError(_cause(error)) from error
    return digests


def _work(config: dict[str, Any]) -> list[str]:
    from denoisemt.training.peers import Peers
    from denoisemt.training.worker import train_and_test

    plan: Plan = config["plan"]
    for folder in (plan.folder, plan.corpus):
        if not folder.is_dir():
            raise InputError(f"a worker cannot see {folder}: every node must mount run.root")
    torch.set_num_threads(config["threads"])
    return train_and_test(plan, Peers.join(ray.train.torch.get_device()), config["judge"])


def _cause(error: Exception) -> str:
    """One line. When a worker fails its peers lose their connection, which says nothing."""
    failures = getattr(error, "worker_failures", None) or {0: error}
    causes = {rank: getattr(each, "_base_exc", each) for rank, each in failures.items()}
    rank = min(causes, key=lambda rank: "gloo" in str(causes[rank]))
    cause = causes[rank]
    line = " ".join(str(cause).split())[:300]
    if isinstance(cause, InputError | TrainingError):
        return line
    return f"worker {rank} failed: {type(cause).__name__}: {line}"
