"""The process that talks to Ray. It reads pickled requests, and answers in lines of JSON."""

import gc
import json
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any, NoReturn

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.cluster.connection import connect
from denoisemt.cluster.launch import RELEASE_SECONDS, SAVE_SECONDS
from denoisemt.cluster.monitor import Monitor
from denoisemt.cluster.requests import TrialRequest, Tuning


class _ForwardWarnings(logging.Handler):
    def __init__(self, send: Callable[..., None]) -> None:
        super().__init__(logging.WARNING)
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send(warning=record.getMessage())


def main() -> NoReturn:
    gc.set_threshold(100_000)  # It shortens the imports, as in the command.
    # Move the pipes off the standard streams, which Ray prints to and its processes inherit.
    requests, messages = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    task, placement, lock = pickle.load(requests)
    trials: SimpleQueue[TrialRequest] = SimpleQueue()
    cleanup, exiting = ExitStack(), threading.Lock()
    monitor: Any = None

    def send(**message: object) -> None:
        print(json.dumps(message) + "\n", end="", file=messages, flush=True)  # one atomic write

    def shut_down() -> NoReturn:
        exiting.acquire()
        try:
            cleanup.close()
            sys.stdout.flush()
        finally:
            os._exit(0)

    def read_requests() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                trials.put(pickle.load(requests))
        if monitor:
            with suppress(Exception):  # If Ray has failed, the last checkpoint must do.
                monitor.stop.remote().future().result(SAVE_SECONDS)
        if not placement.local:
            # SIGINT makes Train give its workers back to the cluster, and ends the main thread.
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(RELEASE_SECONDS * 2 / 3)
        shut_down()

    def forward_warnings() -> None:
        while True:
            send(warning=monitor.next_warning.remote().future().result())

    threading.Thread(target=read_requests, daemon=True).start()
    logging.getLogger("denoisemt").addHandler(_ForwardWarnings(send))
    try:
        allotment, scratch = connect(placement, lock, cleanup)
        # The modules below import Ray, so they must come after `connect`.
        import ray

        from denoisemt.cluster.capacity import report_waits

        if task is None:
            send(gpu=allotment.gpu, workers=allotment.workers)
            shut_down()
        here = {f"node:{ray.util.get_node_ip_address()}": 0.0001}  # Another node may be preempted.
        monitor = ray.remote(num_cpus=0, resources=here)(Monitor).remote()
        threading.Thread(target=forward_warnings, daemon=True).start()
        if not placement.local:
            threading.Thread(target=report_waits, args=(allotment, monitor), daemon=True).start()
        if isinstance(task, Tuning):
            from denoisemt.cluster.tuning import tune_trials

            send(room=allotment.runs)
            tune_trials(task, trials, send, allotment, scratch, monitor)
        else:
            from denoisemt.cluster.workers import fit

            result = fit(task, allotment, scratch, monitor)
            print("Ray Train's result:", json.dumps(result.metrics))
            send(digests=result.return_value)
    except InputError as error:
        send(refused=str(error))
    except Exception as error:
        traceback.print_exc()
        send(failed=str(error) if isinstance(error, TrainingError) else repr(error))
    finally:
        shut_down()


if __name__ == "__main__":
    main()
