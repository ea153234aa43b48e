"""Connect the loop to Ray Train: its reports, a node's preemption, and the command's stop."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import ray.train

from denoisemt.base.storage.locations import Location
from denoisemt.training.hooks import Hooks
from denoisemt.training.peers import Peers

# Train takes one report at each poll, every second or two. Beyond this backlog, some are skipped.
MOST_PENDING = 4


class TrainHooks(Hooks):
    """Train's calls wait for all workers, so they are made from a thread and delay no step."""

    def __init__(self, experiment: Path, peers: Peers, monitor: Any) -> None:
        super().__init__()
        self._experiment, self._peers, self._thread = experiment, peers, ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []
        self._skipped: Callable[[], None] | None = None
        if peers.is_rank_zero:
            Thread(target=self._await_stop, args=(monitor,), daemon=True).start()

    def after_checkpoint(self, step: int, path: Location, metrics: Mapping[str, float]) -> None:
        report = partial(self._report, {"step": step, "checkpoint": str(path), **metrics})
        self._skipped = None if self._submit(report) else report

    def poll(self) -> None:
        self._submit(self._save_if_preempted)

    def finish(self) -> None:
        """Wait until Train has the last checkpoint."""
        for call in self._pending:
            call.result()
        if self._skipped:
            self._skipped()

    def _submit(self, call: Callable[[], None]) -> bool:
        while self._pending and self._pending[0].done():
            self._pending.pop(0).result()
        # Every worker must make the same calls, so they decide together.
        if has_room := max(self._peers.gather(len(self._pending))) < MOST_PENDING:
            self._pending.append(self._thread.submit(call))
        return has_room

    def _report(self, metrics: dict[str, Any]) -> None:
        # Train accepts checkpoints only in its own folder, so it gets a pointer to ours.
        name = f"step-{metrics['step']}" + "-validated" * any("valid/" in key for key in metrics)
        pointer = ray.train.Checkpoint(str(self._experiment / name))
        mode = ray.train.CheckpointUploadMode.NO_UPLOAD
        ray.train.report(metrics, pointer, checkpoint_upload_mode=mode)

    def _save_if_preempted(self) -> None:
        if ray.train.get_preemption_info():
            self.save_requested.set()

    def _await_stop(self, monitor: Any) -> None:
        with suppress(ray.exceptions.RayError):  # The driver has gone, and the workers follow it.
            if ray.get(monitor.train.remote(self._experiment.name)):
                self.stop_requested.set()
                self.saved.wait()
                monitor.set_state.remote(self._experiment.name, "released")
