"""Report validations and checkpoints to Ray Train, without delaying a step or copying a file."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ray.train

from denoisemt.base.storage.locations import Location

# Train takes one report at each poll, every second or two. Beyond this backlog, some are skipped.
MOST_PENDING = 4


class Reporter:
    """A checkpoint listener for one worker. It calls `ray.train.report` from a thread."""

    def __init__(self, experiment: Path, gather: Callable[[int], list[int]]) -> None:
        self._experiment, self._gather = experiment, gather
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []
        self._skipped: dict[str, Any] | None = None

    def __call__(self, step: int, checkpoint: Location, metrics: Mapping[str, float]) -> None:
        while self._pending and self._pending[0].done():
            self._pending.pop(0).result()
        self._skipped = {"step": step, "checkpoint": str(checkpoint), **metrics}
        # Every worker must make the same reports, so they decide together.
        if max(self._gather(len(self._pending))) < MOST_PENDING:
            self._pending.append(self._thread.submit(self._report, self._skipped))
            self._skipped = None

    def finish(self) -> None:
        """Wait until Train has the last checkpoint."""
        for report in self._pending:
            report.result()
        if self._skipped:
            self._report(self._skipped)

    def _report(self, metrics: dict[str, Any]) -> None:
        # Train accepts checkpoints only in its own folder, so it gets a pointer to ours.
        pointer = ray.train.Checkpoint(str(self._experiment / f"step-{metrics['step']}"))
        mode = ray.train.CheckpointUploadMode.NO_UPLOAD
        ray.train.report(metrics, pointer, checkpoint_upload_mode=mode)


class WritePointer(ray.train.UserCallback):  # type: ignore[misc]
    """Write each pointer from Train's controller, as other nodes cannot see Train's folder."""

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: ray.train.Checkpoint
    ) -> None:
        Path(checkpoint.path).mkdir(exist_ok=True)
        checkpoint.set_metadata({"uri": metrics[0]["checkpoint"]})
