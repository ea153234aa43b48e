"""Join a Ray cluster, or start a private one that talks only to this machine."""

import logging
import os
import secrets
import shutil
import site
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from denoisemt.base.credentials import one_line
from denoisemt.base.errors import TrainingError
from denoisemt.base.locks import RunLock
from denoisemt.cluster.fork_server import start_fork_server
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.processes import end_session
from denoisemt.cluster.resources import KEEP_MEMORY, Allotment

START_ATTEMPTS = 3
PRIVATE_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on 127.0.0.1, and look up no route
    "RAY_worker_niceness": "0",
    "RAY_worker_register_timeout_seconds": "600",  # the first fork waits for the server's imports
    # Without the dashboard nothing reads these, and they take time from the workers.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "1",
    # Start no process that would go unused.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}

log = logging.getLogger(__name__)


def connect(
    placement: Placement, lock: RunLock | None, cleanup: ExitStack
) -> tuple[Allotment, Path]:
    """Return the workers' resources and a scratch folder. Call this before Ray is imported."""
    # Ray puts its sockets in this folder, and a socket's path is limited to about 100 bytes.
    scratch = Path(tempfile.mkdtemp(prefix="ray-", dir=os.environ.get("RAY_TMPDIR", "/tmp")))
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    if placement.local:
        cleanup.callback(end_session, os.getpid())  # `ray.shutdown` would not wait for workers
        _start_private(placement.local, scratch)
        return placement.local, scratch
    from denoisemt.cluster.joining import join

    return join(placement, lock, cleanup), scratch


def _start_private(allotment: Allotment, scratch: Path) -> None:
    # Unless HOME holds this file, Ray asks the clouds' metadata addresses where it is running. So
    # Ray's services get a HOME of their own. Workers need the user's, for credentials and caches.
    (scratch / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    home = {"HOME": str(Path.home())}
    os.environ.update(
        PRIVATE_RAY,
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(scratch),
        RAY_TMPDIR=str(scratch),
        RAY_AUTH_TOKEN=secrets.token_hex(32),  # by default it is a file in HOME
    )
    import ray

    for attempt in range(1, START_ATTEMPTS + 1):
        try:
            runtime_env: dict[str, object] = {"env_vars": home}
            if sys.platform == "linux" and not allotment.gpu:  # CUDA and macOS do not allow forks
                address, environment = scratch / f"fork-{attempt}", os.environ | home | KEEP_MEMORY
                runtime_env["py_executable"] = start_fork_server(address, environment)
            ray.init(
                "local",
                num_cpus=allotment.runs * allotment.workers * allotment.cpus,
                num_gpus=allotment.runs * allotment.workers * allotment.gpu,
                object_store_memory=100_000_000,  # only settings pass through it
                include_dashboard=False,
                log_to_driver=False,  # without the dashboard, Train repeats a warning every second
                runtime_env=runtime_env,
            )
            break
        except Exception as error:  # Ray raises a bare Exception when its start times out
            traceback.print_exc()
            if attempt == START_ATTEMPTS:
                raise TrainingError(
                    f"Ray did not start on this machine in {attempt} attempts: {one_line(error)} "
                    f"Check for high load, and for free memory and room in {scratch.parent}"
                ) from error
            log.warning("Ray did not start: %s Trying again", one_line(error))
            end_session(os.getpid())
            ray.shutdown()
    os.environ.update(home)
