"""Progress as log lines, which suit a cluster's log better than a progress bar does."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

SECONDS = 10

log = logging.getLogger(__name__)


def with_progress(
    parts: Iterable[T], subject: str, unit: str, size: Callable[[T], int], total: int | None = None
) -> Iterator[T]:
    done, due = 0, time.monotonic() + SECONDS
    for part in parts:
        yield part
        done += size(part)
        if time.monotonic() >= due:
            log.info("%s: %s%s %s", subject, f"{done:,}", f" of {total:,}" if total else "", unit)
            due = time.monotonic() + SECONDS
