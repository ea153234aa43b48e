"""The process that `launch` starts. Orders come on its input, and JSON lines go out."""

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
from typing import NoReturn

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.cluster.connection import connect
from denoisemt.cluster.launch import STOP_SECONDS
from denoisemt.cluster.requests import TrialRequest, Tuning


class _Forward(logging.Handler):
    def __init__(self, send: Callable[..., None]) -> None:
        super().__init__(logging.WARNING)
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send(warning=record.getMessage())


def main() -> NoReturn:
    # Ray and its children print, and inherit, only the standard streams.
    orders, messages = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    task, placement, lock = pickle.load(orders)
    trials: SimpleQueue[TrialRequest] = SimpleQueue()
    cleanup, leaving = ExitStack(), threading.Lock()

    def send(**message: object) -> None:
        print(json.dumps(message) + "\n", end="", file=messages, flush=True)  # in one write

    def leave() -> NoReturn:
        leaving.acquire()
        try:
            cleanup.close()
            sys.stdout.flush()
        finally:
            os._exit(0)

    def watch() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                trials.put(pickle.load(orders))
        if not placement.local:
            # On Ctrl-C, Train gives its workers back to the cluster, and the main thread leaves.
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(STOP_SECONDS / 2)
        leave()

    threading.Thread(target=watch, daemon=True).start()
    logging.getLogger("denoisemt").addHandler(_Forward(send))
    try:
        allotment, scratch = connect(placement, lock, cleanup)
        # Either module imports Ray, so it must follow `connect`.
        if isinstance(task, Tuning):
            from denoisemt.cluster.tuning import tune_trials

            send(room=allotment.runs)
            tune_trials(task, trials, send, allotment, scratch)
        else:
            from denoisemt.cluster.workers import fit

            send(digests=fit(task, allotment, scratch, lambda text: send(warning=text)))
    except InputError as error:
        send(refused=str(error))
    except Exception as error:
        traceback.print_exc()
        send(failed=str(error) if isinstance(error, TrainingError) else repr(error))
    finally:
        leave()


if __name__ == "__main__":
    main()
