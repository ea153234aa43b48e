"""Which of a worker's errors a restart can mend, and which error is named when several fail."""

import pickle

import pytest
import torch
from ray.exceptions import ActorDiedError
from ray.train import WorkerGroupError
from torch.distributed import DistBackendError

from denoisemt import InputError
from denoisemt.cluster.failures import final_failure, worker_failure

NCCL = "NCCL error in: ProcessGroupNCCL.cpp:3690, "
REMOTE = DistBackendError(NCCL + "remote process exited or there was a network error")


@pytest.mark.parametrize(
    "error",
    [
        REMOTE,
        DistBackendError(NCCL + "ncclSystemError: socketProgress: Connection reset by peer"),
        DistBackendError("NCCL communicator was aborted on rank 0."),
        RuntimeError("[gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.2]:4"),
    ],
)
def test_a_lost_peer_is_restarted(error):
    assert worker_failure(error, 0).restart


@pytest.mark.parametrize(
    "error",
    [
        DistBackendError(NCCL + "ncclUnhandledCudaError: Call to CUDA function failed."),
        DistBackendError(NCCL + "ncclInvalidUsage: Duplicate GPU detected"),
        DistBackendError(NCCL + "ncclSystemError: Error while creating shared memory segment"),
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
    ],
)
def test_other_errors_of_cuda_and_nccl_end_the_run_with_their_own_text(error):
    failure = worker_failure(error, 1)
    assert not failure.restart
    assert failure.then() == f"worker 1 failed: {type(error).__name__}: {error}"


def test_a_full_gpu_ends_the_run_with_advice():
    failure = worker_failure(torch.OutOfMemoryError("CUDA out of memory. Tried 2.00 GiB"), 0)
    assert not failure.restart
    assert "ran out of GPU memory: CUDA out of memory. Tried 2.00 GiB" in failure.then()
    assert "train.accumulation" in failure.then()


def attempt(*errors):
    error = WorkerGroupError("", dict(enumerate(errors)))
    return final_failure(pickle.loads(pickle.dumps(error)))


def test_nccl_that_never_connects_is_restarted_only_if_a_worker_died():
    at_start = worker_failure(REMOTE, 0, "CUDA and NCCL")
    assert not attempt(at_start).restart
    assert attempt(at_start).then().startswith("worker 0 cannot start CUDA and NCCL: DistBackend")
    assert attempt(at_start, ActorDiedError()).restart


def test_the_cause_is_named_and_not_the_peers_lost_connection():
    failure = attempt(worker_failure(REMOTE, 0), worker_failure(InputError("no such file"), 1))
    assert (failure.kind, failure.restart, failure.then()) == (InputError, False, "no such file")


def test_the_traceback_that_ray_logs_has_no_credentials():
    failure = worker_failure(OSError("cannot read s3://me:hunter2@bucket/file"), 0)
    assert "OSError: cannot read s3://bucket/file" in failure.__notes__[0]
    assert "hunter2" not in failure.then() + failure.__notes__[0]
