"""Joining a Ray cluster, or starting a private one that talks to nothing but this machine."""

import os
import shutil
import site
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from denoisemt.base.storage.locks import RunLock
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment


def connect(placement: Placement, lock: RunLock, cleanup: ExitStack) -> tuple[Allotment, Path]:
    """Returns what workers get, and a scratch folder. Ray must not have been imported yet."""
    # Ray's sockets lie in here, and a socket's path has room for about 100 bytes.
    scratch = Path(tempfile.mkdtemp(prefix="ray-", dir=os.environ.get("RAY_TMPDIR", "/tmp")))
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    if placement.local:
        cleanup.callback(_end_descendants)
        _start_private(placement.local, scratch)
        return placement.local, scratch
    from denoisemt.cluster.joining import join

    return join(placement, lock, cleanup), scratch


def _start_private(allotment: Allotment, scratch: Path) -> None:
    # Without this file in HOME, Ray asks cloud metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(scratch),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # listen on 127.0.0.1, and look up no route
        RAY_worker_niceness="0",
        # Without the dashboard nothing reads these, and they take time from the workers.
        RAY_enable_metrics_collection="0",
        RAY_task_events_report_interval_ms="0",
        RAY_TRAIN_METRICS_ENABLED="0",
        RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="1",
        RAY_enable_worker_prestart="0",  # none would have Train's environment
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
    from ray.data._internal.cluster_autoscaler import default_autoscaling_coordinator as scaling

    # Train would start this only once its controller is up, and then wait for it.
    scaling.get_or_create_autoscaling_coordinator()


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
