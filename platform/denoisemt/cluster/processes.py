"""End the processes that the driver has started. It leads a session of its own."""

import os
import time
from contextlib import suppress

import psutil


def end_session(leader: int) -> None:
    """Kill the session's processes, except this one. Some of Ray's would outlive the driver."""
    # Look again, for processes that were starting while their parent was killed.
    while processes := _living(leader):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.05)


def _living(leader: int) -> list[psutil.Process]:
    # Only the driver can still find its descendants that have left the session.
    children = psutil.Process().children(recursive=True) if leader == os.getpid() else []
    living = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            ours = process in children or os.getsid(process.pid) == leader
            if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living
