"""Show the progress of runs on standard error: bars on a terminal, and plain lines in a log."""

import math
from collections.abc import Iterable
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from denoisemt.training.history import Record

LINE_SECONDS = 30
SCORES = {
    "valid/round_trip": "round trip {:.2f}",
    "valid/fluency": "fluency {:.2f}",
    "valid/copy_rate": "copy rate {:.1%}",
    "valid/chrf": "chrF {:.2f}",
    "valid/bleu": "bleu {:.2f}",
    "valid/loss": "loss {:.3f}",
}


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(20),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_interactive,
        )
        self._tasks: dict[str, TaskID] = {}
        self._last_printed: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def show(self, records: Iterable[Record], trial: str = "") -> None:
        """Show a run's new records. Each `trial` of a sweep has a bar of its own."""
        name = trial and f"{trial}: "
        if name not in self._tasks:
            self._tasks[name] = self._bar.add_task(f"{name}starting the workers", total=1)
        for record in records:
            if "progress/share" in record:
                self._advance(record, name)
            elif (done := record.get("progress/teacher")) is not None:
                self._console.print(f"{name}The teacher has translated {done:.0%}")
            elif scores := [form.format(record[x]) for x, form in SCORES.items() if x in record]:
                best = record.get("valid/best_step")
                self._console.print(
                    f"{name}step {record['step']}: validation {', '.join(scores)}"
                    + (f" (best at step {best})" if best else "")
                )

    def end(self, trial: str, outcome: str) -> None:
        self._bar.remove_task(self._tasks.pop(f"{trial}: "))
        self._console.print(f"{trial}: {outcome}")

    def _advance(self, record: Record, name: str) -> None:
        done, seconds = record["progress/share"], record["progress/seconds"]
        text = (
            f"{name}step {record['step']}, loss {record['train/loss']:.3f}, "
            f"{record['throughput/tokens_per_second']:,.0f} tokens/s"
        )
        if done >= 1:
            text += ", validating and testing"
        elif record["step"] > 1:  # the first step is too slow to estimate from
            text += f", {timedelta(seconds=round(seconds * (1 - done) / done))} left"
        self._bar.update(self._tasks[name], completed=done, description=text, refresh=True)
        due = seconds - self._last_printed.get(name, -math.inf) >= LINE_SECONDS
        if self._bar.disable and (done >= 1 or due):
            self._console.print(f"{done:4.0%} {text}")
            self._last_printed[name] = seconds
