"""Joining a Ray cluster, or starting a private one that talks to nothing but this machine."""

import logging
import os
import shutil
import site
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment, allot
from denoisemt.errors import InputError

log = logging.getLogger(__name__)


def connect(placement: Placement, cleanup: ExitStack) -> tuple[Allotment, Path]:
    """Returns what workers get, and a scratch folder. Ray must not have been imported yet."""
    # Ray's sockets lie in here, and a socket's path has room for about 100 bytes.
    scratch = Path(tempfile.mkdtemp(prefix="ray-", dir=os.environ.get("RAY_TMPDIR", "/tmp")))
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    if placement.local:
        cleanup.callback(_end_descendants)
        _start_private(placement.local, scratch)
        return placement.local, scratch
    return _join(placement, cleanup), scratch


def _start_private(allotment: Allotment, scratch: Path) -> None:
    # Without this file in HOME, Ray asks cloud metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(scratch),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # listen on 127.0.0.1, and look up no route
        RAY_worker_niceness="0",
        RAY_TRAIN_ENABLE_PREEMPTION_WATCHER="0",  # one process less to start
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
        NCCL_SOCKET_IFNAME="lo",
    )
    import ray

    ray.init(
        "local",
        num_cpus=allotment.runs * allotment.workers * allotment.cpus,
        num_gpus=allotment.runs * allotment.workers * allotment.gpu,
        object_store_memory=100_000_000,  # only settings pass through it
        include_dashboard=False,
        log_to_driver=False,  # without the dashboard, Train repeats one warning every second
        _temp_dir=str(scratch),
    )


def _join(placement: Placement, cleanup: ExitStack) -> Allotment:
    import ray

    try:
        ray.init(placement.address)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join Ray at {placement.address}: {error}") from error
    cleanup.callback(ray.shutdown)
    cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
    allotment = allot(placement.settings, gpus)
    if shortage := allotment.shortage(cpus, gpus):
        log.warning("%s in the cluster. Waiting for it to grow; Ctrl-C stops", shortage)
    return allotment.fitted(placement.runs, cpus, gpus)


def _end_descendants() -> None:
    """`ray.shutdown` returns before its workers are gone, and nothing of Ray's needs saving."""
    # Looking again finds any that was being started while its parent was killed.
    while processes := _descendants():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.05)


def _descendants() -> list[psutil.Process]:
    """This process leads a session, which is how orphans are still known."""
    me = psutil.Process()
    children, living = me.children(recursive=True), []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            ours = process in children or os.getsid(process.pid) == me.pid
            if ours and process != me and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living
