"""Call MLflow from a background thread, with retries, so that an outage delays no training."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from denoisemt.base.storage.credentials import without_credentials
from denoisemt.tracking.store import explain

SEND_SECONDS = 10.0
RETRY_SECONDS = 15.0
TIMEOUT_SECONDS = 20.0  # `flush` gives up on a store that is silent for this long

LogRequest = Callable[[], None]

log = logging.getLogger(__name__)


class LogQueue:
    """A log queue runs one command's requests in rounds, and once more when its block ends."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.error: Exception | None = None  # from the last round
        self._requests: dict[LogRequest, None] = {}  # an ordered set
        self._changed = threading.Condition()
        self._rounds_asked = self._rounds_done = 0
        self._closed = self._slow_call = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if not (self._closed or self.flush()):
            log.warning(
                "MLflow at %s lacks part of this run; run the same command again to send it: %s",
                *(without_credentials(self.uri), explain(self.error)),
            )
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def post(self, request: LogRequest) -> None:
        """Queue a request. It is called until it succeeds, so it must be safe to repeat."""
        with self._changed:
            self._requests[request] = None

    def flush(self, *, wait: bool = True) -> bool:
        """Start a round now. With `wait`, return whether all its requests succeeded."""
        with self._changed:
            self._rounds_asked = asked = self._rounds_asked + 1
            self._changed.notify_all()
            while wait and self._rounds_done < asked:
                if not (self._changed.wait(TIMEOUT_SECONDS) or self._slow_call):
                    return False
            return not self.error

    def reset_timeout(self, *, slow_call: bool = False) -> None:
        """Tell `flush` that the store has answered. A `slow_call` after it has no timeout."""
        with self._changed:
            self._slow_call = slow_call
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or self._rounds_asked > self._rounds_done,
                    RETRY_SECONDS if self.error else SEND_SECONDS,
                )
                if self._closed:
                    return
                asked, requests, self._requests = self._rounds_asked, list(self._requests), {}
            error, left = self._run(requests)
            with self._changed:
                self._requests = dict.fromkeys(left) | self._requests
                self.error, self._rounds_done = error, asked
                self._changed.notify_all()

    def _run(self, requests: list[LogRequest]) -> tuple[Exception | None, list[LogRequest]]:
        """Return the last error, and the requests to try again."""
        failure, left = None, []
        for number, request in enumerate(requests, 1):
            try:
                request()
            except Exception as error:  # MLflow lets each backend's own exceptions through
                failure = error
                left.append(request)
                if is_outage(error):
                    return error, requests[number:] + left
            finally:
                self.reset_timeout()
        return failure, left


def is_outage(error: Exception) -> bool:
    """Return whether the store was unreachable, as opposed to rejecting the request."""
    status = getattr(error, "get_http_status_code", lambda: 0)()
    return isinstance(error, OSError) or status >= 500 or "OperationalError" in repr(error)
