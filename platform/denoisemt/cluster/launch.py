"""Start the driver, the child process through which the command uses Ray.

Ray reads its settings from the environment when it is imported, keeps files in HOME, takes over
Ctrl-C and prints a good deal. In a child process, none of that touches the caller's program.
"""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, Self

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError, StorageError, TrainingError
from denoisemt.base.locks import RunLock
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import appending
from denoisemt.cluster.processes import end_session
from denoisemt.cluster.requests import TrialRequest, Tuning
from denoisemt.cluster.resources import Allotment, allot_locally, choices
from denoisemt.cluster.settings import ClusterSettings

if TYPE_CHECKING:
    from denoisemt.training.settings import Plan

POLL_SECONDS = 1.0
# After a stop, the workers have this long to save, and then Ray has this long to release them.
SAVE_SECONDS, RELEASE_SECONDS = 35.0, 15.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """Where the workers run: on the cluster at `address`, or on a private local Ray."""

    settings: ClusterSettings
    address: str | None
    local: Allotment | None
    runs: int  # how many should train at once, if there is room

    @classmethod
    def of(cls, settings: ClusterSettings, runs: int = 1) -> "Placement":
        if sys.platform == "win32":
            raise InputError("training needs Linux or macOS; on Windows, use WSL 2")
        address = settings.address or os.environ.get("RAY_ADDRESS")
        ray = sys.modules.get("ray")
        if not address and ray and ray.is_initialized():
            address = ray.get_runtime_context().gcs_address
        if address and address != "local":
            return cls(settings, address, None, runs)
        return cls(settings, None, allot_locally(settings, runs), runs)

    def allotment(self, ask_cluster: bool) -> Allotment:
        """Return a run's resources. A cluster that is not asked is assumed to have a GPU."""
        if self.local:
            return self.local
        is_open = self.settings.gpu == "auto" or (self.settings.gpu and not self.settings.workers)
        if not (is_open and ask_cluster):
            return choices(self.settings)[0]
        with Driver(None, replace(self, runs=1), None) as driver:
            while "gpu" not in (message := driver.receive()):
                pass
        return choices(replace(self.settings, **message))[0]

    def __str__(self) -> str:
        return str(without_credentials(self.address or "a private local Ray"))


@contextmanager
def _children_ignore_sigterm() -> Iterator[None]:
    """`ray job stop` and schedulers signal every process, and Ray would die before it has saved."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Driver:
    """The command's handle on the driver process, which trains one run or runs Ray Tune.

    Without a task and a lock, it only finds out what resources the workers would get.
    """

    def __init__(
        self, task: TrialRequest | Tuning | None, placement: Placement, lock: RunLock | None
    ) -> None:
        self._cleanup = ExitStack()
        folder = lock.folder if lock else Path(self._cleanup.enter_context(TemporaryDirectory()))
        self._log_file = RunFolder(folder).ray_log
        log_file = self._cleanup.enter_context(appending(self._log_file))
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        with log_file.open("ab") as output, _children_ignore_sigterm():
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "denoisemt.cluster.driver"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
                start_new_session=True,  # so that Ctrl-C reaches only the command
            )
        assert self._process.stdin
        self._requests = self._process.stdin
        self._messages: SimpleQueue[dict[str, Any]] = SimpleQueue()
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()
        self.send((task, placement, lock))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The driver saves and exits when its input closes, as it also does after a kill.
        with suppress(BrokenPipeError):
            self._requests.close()
        try:
            self._process.wait(SAVE_SECONDS + RELEASE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        end_session(self._process.pid)  # in case the driver was killed before it could
        with suppress(StorageError):
            self._cleanup.close()

    def send(self, request: object) -> None:
        with suppress(BrokenPipeError):  # `receive` reports why the driver ended
            pickle.dump(request, self._requests)
            self._requests.flush()

    def receive(self) -> dict[str, Any]:
        """Return the next message, or an empty one after a short wait. Raise a driver's failure."""
        try:
            message = self._messages.get(timeout=POLL_SECONDS)
        except Empty:
            return {}
        if "refused" in message:
            raise InputError(without_credentials(message["refused"]))
        if "failed" in message:
            cause = without_credentials(message["failed"])
            raise TrainingError(f"{cause} (details: {self._log_file})")
        return message

    def _listen(self, messages: IO[bytes]) -> None:
        with messages:
            for message in map(json.loads, messages):
                if "warning" in message:
                    log.warning("%s", without_credentials(message["warning"]))
                else:
                    self._messages.put(message)
        self._messages.put({"failed": f"Ray's driver ended with status {self._process.wait()}"})


def run_on_ray(plan: "Plan", placement: Placement, follow: Callable[[], None]) -> list[str]:
    """Train, calling `follow` every second, and return the digest of each rank's weights."""
    assert plan.lock
    assert placement.settings.workers
    request = TrialRequest(plan, placement.settings.workers, [])
    with Driver(request, placement, plan.lock) as driver:
        while "digests" not in (message := driver.receive()):
            follow()
    return list(message["digests"])
