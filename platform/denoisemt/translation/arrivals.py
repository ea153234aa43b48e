"""Reading a pipe that stays open, so that the lines that have arrived are answered at once."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

WAIT_SECONDS = 0.05  # how long a line waits for others to share its batch
MOST_WAITING = 10_000


class Arrivals:
    """A thread reads the lines, because there is no portable way to ask a pipe if it has more."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._queue: Queue[str | Exception | None] = Queue(MOST_WAITING)
        Thread(target=self._read, args=(lines,), daemon=True).start()

    def __iter__(self) -> Iterator[str]:
        return (line for window in self.windows(1) for line in window)

    def windows(self, most: int) -> Iterator[list[str]]:
        """Yield up to `most` lines at a time. A reading error follows the lines before it."""
        while True:
            window, item = [], self._queue.get()
            with suppress(Empty):
                due = time.monotonic() + WAIT_SECONDS
                while isinstance(item, str):
                    window.append(item)
                    if len(window) == most:
                        break
                    item = self._queue.get(timeout=max(0, due - time.monotonic()))
            if window:
                yield window
            if isinstance(item, Exception):
                raise item
            if item is None:
                return

    def _read(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self._queue.put(line)
        except Exception as error:
            self._queue.put(error)
        else:
            self._queue.put(None)
