"""Run the training loop on Ray Train's workers, which Train restarts when one is lost."""

import os
import traceback
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer

from denoisemt.cluster.capacity import refuse_unseen
from denoisemt.cluster.failures import final_failure, likely_cause, worker_failure
from denoisemt.cluster.rendezvous import join_process_group
from denoisemt.cluster.requests import TrialRequest
from denoisemt.cluster.resources import KEEP_MEMORY, Allotment

if TYPE_CHECKING:
    from denoisemt.training.settings import EarlyStopping


class _SharedGpus(Backend):  # type: ignore[misc]
    share_cuda_visible_devices = True  # NCCL needs to see all of the run's GPUs on a node


class _OwnRendezvous(TorchConfig):  # type: ignore[misc]
    """The workers form their process group themselves; see `cluster.rendezvous`."""

    backend_cls, train_func_context = _SharedGpus, nullcontext


@dataclass
class _Callback(ray.train.UserCallback):  # type: ignore[misc]
    """It runs in Train's controller."""

    name: str
    monitor: Any
    most_restarts: int
    restarts: int = 0
    reported: list[Exception] = field(default_factory=list)

    def after_report(self, run_context: Any, metrics: list[Any], checkpoint: Any) -> None:
        """Write the pointer here, as other nodes cannot see Train's folder."""
        Path(checkpoint.path).mkdir(exist_ok=True)
        checkpoint.set_metadata({"uri": metrics[0]["checkpoint"]})

    def after_exception(self, run_context: Any, worker_exceptions: Mapping[int, Exception]) -> None:
        errors = [*worker_exceptions.values()]
        if not (failure := likely_cause(errors)).restart:
            raise failure  # Otherwise Train would repeat a failure that is certain to come again.
        if not any(each in self.reported for each in errors):
            self.restarts += 1
            self.monitor.set_state.remote(self.name, "waiting")
            if self.restarts <= self.most_restarts:
                outcome = f"; restart {self.restarts} of {self.most_restarts}"
                text = failure.then(f"{outcome}, from the last checkpoint")
                self.monitor.warn.remote(f"{self.name}: {text}")
        self.reported = errors


def fit(
    request: TrialRequest,
    allotment: Allotment,
    scratch: Path,
    monitor: Any,
    early_stopping: "EarlyStopping | None" = None,
) -> ray.train.Result:
    """Train a run to its end. The result's `return_value` is the digest of each rank's weights."""
    # By default Train withdraws its request for nodes every minute, and a node can take longer.
    os.environ["RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"] = "1000000"
    if not allotment.private:
        os.environ.setdefault("RAY_TRAIN_ENABLE_STATE_TRACKING", "1")  # the dashboard's Train page
    allotment, restarts = replace(allotment, workers=request.workers), allotment.restarts
    experiment = scratch / "train" / request.name
    work = partial(_work, request, allotment, experiment, monitor, early_stopping)
    trainer = TorchTrainer(
        lambda: work(),  # not `train_loop_config`, which the dashboard shows
        torch_config=_OwnRendezvous(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=allotment.workers,
            use_gpu=allotment.gpu,
            resources_per_worker={"CPU": allotment.cpus},
        ),
        run_config=ray.train.RunConfig(
            name=experiment.name,
            storage_path=str(experiment.parent),
            worker_runtime_env={"env_vars": KEEP_MEMORY},
            callbacks=[_Callback(request.name, monitor, restarts)],
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),  # it deletes only pointers
            failure_config=ray.train.FailureConfig(restarts, controller_failure_limit=restarts),
        ),
    )
    monitor.set_state.remote(request.name, "waiting")
    try:
        return trainer.fit()
    except (ray.train.TrainingFailedError, ray.exceptions.RayError) as error:
        traceback.print_exc()
        failure = final_failure(error)
    finally:
        monitor.set_state.remote(request.name, "released")
    outcome = f", and cluster.max_restarts={restarts} is used up; the same command resumes"
    raise failure.kind(failure.then(outcome * failure.restart))


def _work(
    request: TrialRequest,
    allotment: Allotment,
    experiment: Path,
    monitor: Any,
    early_stopping: "EarlyStopping | None",
) -> list[str]:
    rank = ray.train.get_context().get_world_rank()
    setting_up: str | None = "CUDA and NCCL" if allotment.gpu else "torch.distributed"
    try:
        torch.set_num_threads(allotment.cpus)
        folder = experiment if allotment.private else None
        device, setting_up = join_process_group(allotment.gpu, folder), None

        # Only workers need the models, and importing those takes seconds.
        from denoisemt.cluster.hooks import TrainHooks
        from denoisemt.training.peers import Peers
        from denoisemt.training.worker import train_and_test

        plan = request.plan
        if plan.lock and not plan.lock.is_held():
            refuse_unseen(plan.folder, ray.util.get_node_ip_address())
        peers = Peers.join(device)
        hooks = TrainHooks(experiment, peers, monitor)
        digests = train_and_test(plan, peers, early_stopping, hooks)
        hooks.finish()
        return digests
    except Exception as error:
        raise worker_failure(error, rank, setting_up) from None
