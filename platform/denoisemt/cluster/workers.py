"""Run the training loop on Ray Train's workers, and restart them when one is lost."""

import os
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import ray.train
from ray.train.backend import Backend

from denoisemt.cluster.capacity import refuse_unseen
from denoisemt.cluster.failures import attempt_failure, worker_failure
from denoisemt.cluster.ray_internals import LeanTrainer
from denoisemt.cluster.reporting import Reporter, WritePointer
from denoisemt.cluster.requests import TrialRequest
from denoisemt.cluster.resources import KEEP_MEMORY, Allotment

if TYPE_CHECKING:
    from denoisemt.training.settings import EarlyStopping


class _SharedGpus(Backend):  # type: ignore[misc]
    share_cuda_visible_devices = True  # NCCL needs to see all of the run's GPUs on a node


class _BackendConfig(ray.train.BackendConfig):  # type: ignore[misc]
    backend_cls = _SharedGpus


def fit(
    request: TrialRequest,
    allotment: Allotment,
    scratch: Path,
    warn: Callable[[str], object],
    early_stopping: "EarlyStopping | None" = None,
) -> ray.train.Result:
    """Train a run to its end. The result's `return_value` is the digest of each rank's weights."""
    # By default Train withdraws its request for nodes every minute, and a node can take longer.
    os.environ["RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"] = "1000000"
    if not allotment.private:
        os.environ.setdefault("RAY_TRAIN_ENABLE_STATE_TRACKING", "1")  # the dashboard's Train page
    allotment, restarts = replace(allotment, workers=request.workers), 0
    while True:
        # Train would resume whatever it finds in its folder, so each attempt gets a new one.
        storage = scratch / "train" / f"{request.name}-{restarts}"
        try:
            return _trainer(request, allotment, storage, early_stopping).fit()
        except (ray.train.TrainingFailedError, ray.exceptions.RayError) as error:
            traceback.print_exc()
            failure = attempt_failure(error)
        if not failure.restart:
            raise failure.kind(failure.then())
        if restarts == allotment.restarts:
            outcome = f", and cluster.max_restarts={restarts} is used up; the same command resumes"
            raise failure.kind(failure.then(outcome))
        restarts += 1
        outcome = f"; restart {restarts} of {allotment.restarts}, from the last checkpoint"
        warn(failure.then(outcome))


def _trainer(
    request: TrialRequest,
    allotment: Allotment,
    storage: Path,
    early_stopping: "EarlyStopping | None",
) -> LeanTrainer:
    work = partial(_work, request, allotment, storage / request.name, early_stopping)
    return LeanTrainer(
        lambda: work(),  # not `train_loop_config`, which the dashboard shows
        private=allotment.private,
        backend_config=_BackendConfig(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allotment.workers,
            use_gpu=allotment.gpu,
            resources_per_worker={"CPU": allotment.cpus},
        ),
        run_config=ray.train.RunConfig(
            name=request.name,
            storage_path=str(storage),
            worker_runtime_env={"env_vars": KEEP_MEMORY},
            callbacks=[WritePointer()],
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),  # it deletes only pointers
            # Train's own retries would also repeat a failure that is certain to come again.
            failure_config=ray.train.FailureConfig(
                controller_failure_limit=0, max_preemption_failures=0
            ),
        ),
    )


def _work(
    request: TrialRequest,
    allotment: Allotment,
    experiment: Path,
    early_stopping: "EarlyStopping | None",
) -> list[str]:
    rank = ray.train.get_context().get_world_rank()
    setting_up: str | None = "CUDA and NCCL" if allotment.gpu else "torch.distributed"
    try:
        import torch

        from denoisemt.cluster.rendezvous import join_process_group

        torch.set_num_threads(allotment.cpus)
        file = experiment / "rendezvous" if allotment.private else None
        device, setting_up = join_process_group(allotment.gpu, file), None

        from denoisemt.training.peers import Peers
        from denoisemt.training.worker import train_and_test

        plan = request.plan
        if plan.lock and not plan.lock.is_held():
            refuse_unseen(plan.folder, ray.util.get_node_ip_address())
        peers = Peers.join(device)
        reporter = Reporter(experiment, peers.gather)
        digests = train_and_test(plan, peers, early_stopping, reporter)
        reporter.finish()
        return digests
    except Exception as error:
        raise worker_failure(error, rank, setting_up) from None
