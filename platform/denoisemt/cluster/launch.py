"""Starting a run on Ray, from a process of its own.

Ray reads its settings from the environment when it is imported, keeps files in HOME, takes over
Ctrl-C and prints a good deal. In a child process, none of that touches the caller's program.
"""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from denoisemt.cluster.resources import Allotment, allot_locally
from denoisemt.cluster.settings import ClusterSettings
from denoisemt.errors import InputError, TrainingError
from denoisemt.settings.locations import without_credentials
from denoisemt.training.settings import Plan

POLL_SECONDS = 1.0
STOP_SECONDS = 30.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """A cluster's address, or else what a private local Ray is to provide."""

    settings: ClusterSettings
    address: str | None
    local: Allotment | None

    @classmethod
    def of(cls, settings: ClusterSettings) -> "Placement":
        address = settings.address or os.environ.get("RAY_ADDRESS")
        ray = sys.modules.get("ray")
        if not address and ray and ray.is_initialized():
            address = ray.get_runtime_context().gcs_address
        if address and address != "local":
            return cls(settings, address, None)
        return cls(settings, None, allot_locally(settings))


def run_on_ray(plan: Plan, placement: Placement, follow: Callable[[], None]) -> list[str]:
    """Call `follow` until the workers are done. Returns the digest of each rank's weights."""
    transcript = plan.folder / "ray.log"
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    with transcript.open("ab") as output:
        driver = subprocess.Popen(
            [sys.executable, "-P", "-m", "denoisemt.cluster.driver"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            start_new_session=True,  # Ctrl-C comes to this process alone
        )
    assert driver.stdin
    outcome: dict[str, list[str] | str] = {}
    listener = threading.Thread(target=_listen, args=(driver.stdout, outcome), daemon=True)
    listener.start()
    try:
        pickle.dump((plan, placement), driver.stdin)
        driver.stdin.flush()
        while listener.is_alive():
            listener.join(POLL_SECONDS)
            follow()
    finally:
        # The driver stops when its input ends, and so also if this process is killed.
        with suppress(BrokenPipeError):
            driver.stdin.close()
        try:
            driver.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            driver.kill()
            driver.wait()
    if "digests" in outcome:
        return list(outcome["digests"])
    if "refused" in outcome:
        raise InputError(without_credentials(outcome["refused"]))
    cause = outcome.get("failed", f"Ray's driver ended with status {driver.returncode}")
    raise TrainingError(f"{without_credentials(cause)} (details: {transcript})")


def _listen(messages: IO[bytes], outcome: dict[str, list[str] | str]) -> None:
    with messages:
        for line in messages:
            message = json.loads(line)
            if "warning" in message:
                log.warning("%s", message["warning"])
            else:
                outcome.update(message)
