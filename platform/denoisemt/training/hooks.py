"""The link between a worker's loop and whatever launched it."""

from collections.abc import Mapping
from threading import Event

from denoisemt.base.storage.locations import Location

POLL_SECONDS = 5.0


class Hooks:
    """Any thread of any worker may make a request. All workers act on it after the same step."""

    def __init__(self) -> None:
        self.save_requested, self.stop_requested = Event(), Event()
        self.saved = Event()  # It is set while the last checkpoint has every step.
        self.saved.set()

    def after_checkpoint(self, step: int, path: Location, metrics: Mapping[str, float]) -> None:
        """Every worker calls this, with the newest metrics."""

    def poll(self) -> None:
        """Every worker calls this after the same step, about every `POLL_SECONDS`."""
