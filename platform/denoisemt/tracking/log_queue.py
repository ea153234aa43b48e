"""Calls to MLflow are made from a thread, and repeated, so that its being down holds up nothing."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from denoisemt.base.storage.credentials import one_line, without_credentials

SEND_SECONDS = 10.0
RETRY_SECONDS = 15.0
# At the end, a store that has not answered for this long is given up.
PATIENCE_SECONDS = 20.0

LogRequest = Callable[[], None]

log = logging.getLogger(__name__)


class LogQueue:
    """One for a command. On leaving, it tries once more to deliver what is left."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.error: Exception | None = None  # of the last round
        self._requests: dict[LogRequest, None] = {}
        self._changed = threading.Condition()
        self._asked = self._answered = 0  # rounds that were waited for
        self._closed = self._patient = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if not (self._closed or self.deliver()):
            log.warning(
                "MLflow at %s lacks part of this run; the same command sends it later: %s",
                *(without_credentials(self.uri), one_line(self.error or "it does not answer")),
            )
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def post(self, request: LogRequest) -> None:
        """It will be called until it succeeds, so it must be safe to repeat."""
        with self._changed:
            self._requests[request] = None

    def hurry(self) -> int:
        """Try all requests now. Returns the round's number."""
        with self._changed:
            self._asked += 1
            self._changed.notify_all()
            return self._asked

    def deliver(self) -> bool:
        """`hurry`, and say whether they are done."""
        asked = self.hurry()
        with self._changed:
            while self._answered < asked:
                if not (self._changed.wait(PATIENCE_SECONDS) or self._patient):
                    return False
            return not self.error

    def expect(self, *, slow: bool) -> None:
        """From an request: the store has just answered, and the next call may rightly take long."""
        with self._changed:
            self._patient = slow
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                pause = RETRY_SECONDS if self.error else SEND_SECONDS
                self._changed.wait_for(lambda: self._closed or self._asked > self._answered, pause)
                if self._closed:
                    return
                asked, requests, self._requests = self._asked, list(self._requests), {}
            error, left = self._run(requests)
            with self._changed:
                self._requests = dict.fromkeys(left) | self._requests
                self.error, self._answered = error, asked
                self._changed.notify_all()

    def _run(self, requests: list[LogRequest]) -> tuple[Exception | None, list[LogRequest]]:
        """The last failure, and what is left to do."""
        failure, left = None, []
        for number, request in enumerate(requests, 1):
            try:
                request()
            except Exception as error:  # MLflow lets each store's own errors through
                failure = error
                left.append(request)
                if is_outage(error):
                    return error, requests[number:] + left
            finally:
                self.expect(slow=False)
        return failure, left


def is_outage(error: Exception) -> bool:
    """The store is out of reach, as opposed to refusing what it is asked."""
    status = getattr(error, "get_http_status_code", lambda: 0)()
    return isinstance(error, OSError) or status >= 500 or "OperationalError" in repr(error)
