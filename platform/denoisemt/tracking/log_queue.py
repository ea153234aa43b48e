"""Call MLflow from a background thread, with retries, so that an outage delays no training.

MLflow's own asynchronous logging drops a batch that fails, and cannot start a run or upload a file.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Self, TypeVar

from denoisemt.base.credentials import without_credentials
from denoisemt.tracking.store import explain, is_outage

SEND_SECONDS = 10.0
TIMEOUT_SECONDS = 20.0  # `flush` gives up on a store that is silent for this long

T = TypeVar("T")

log = logging.getLogger(__name__)


class LogQueue:
    """A log queue sends one command's requests in rounds, and once more when its block ends."""

    def __init__(self, uri: str) -> None:
        self.uri = without_credentials(uri)
        self.error: Exception | None = None  # from the last round
        self.closed = False
        self._requests: dict[object, deque[Callable[[], object]]] = {}  # by sender
        self._waiting: SimpleQueue[threading.Event] = SimpleQueue()
        self._deadline = math.inf
        self._failed: object = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if not (self.closed or self.flush()):
            message = "MLflow at %s lacks part of this run; the same command sends it again: %s"
            log.warning(message, self.uri, explain(self.error))
        self.closed = True

    def post(self, sender: object, request: Callable[[], object]) -> None:
        """Queue a request after the sender's others. It is repeated until it succeeds."""
        self._requests.setdefault(sender, deque()).append(request)

    def ask(self, request: Callable[[], T]) -> T | None:
        """Send all that is queued, and return the request's result. None means a failure."""
        results: list[T] = []
        self.post(request, lambda: results.append(request()))
        self.flush()
        self._requests.pop(request)
        return results[0] if results else None

    def flush(self, *, wait: bool = True) -> bool:
        """Start a round now. With `wait`, return whether all its requests succeeded."""
        self._waiting.put(done := threading.Event())
        while wait and not done.wait(1):
            if time.monotonic() > self._deadline:
                return False
        return not self.error

    def reset_timeout(self, *, slow_call: bool = False) -> None:
        """Tell `flush` that the store has answered. A `slow_call` after it has no timeout."""
        self._deadline = math.inf if slow_call else time.monotonic() + TIMEOUT_SECONDS

    def _work(self) -> None:
        while not self.closed:
            done = None
            with suppress(Empty):
                done = self._waiting.get(timeout=SEND_SECONDS)
            error = None if self.closed else self._send()
            # Whoever waits for a round reports a rejection.
            if error and not self.error and (is_outage(error) or not done):
                message = "Logging to MLflow at %s failed; work goes on, and it is sent later: %s"
                log.warning(message, self.uri, explain(error))
            self.error, self._deadline = error, math.inf
            if done:
                done.set()

    def _send(self) -> Exception | None:
        failure = None
        # The sender that failed goes last, so that it cannot hold up the others for ever.
        for requests in sorted([*self._requests.values()], key=lambda each: each is self._failed):
            try:
                while requests:
                    self.reset_timeout()
                    requests[0]()
                    requests.popleft()
            except Exception as error:  # MLflow lets each backend's own exceptions through
                failure, self._failed = error, requests
                if is_outage(error):
                    break
        return failure
