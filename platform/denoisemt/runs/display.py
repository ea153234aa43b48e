"""Show a run's progress on standard error: a bar on a terminal, and plain lines in a log."""

import math
from collections.abc import Iterable
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from denoisemt.training.history import Record

LINE_SECONDS = 30
SCORES = {
    "valid/round_trip": "round trip {:.2f}",
    "valid/fluency": "fluency {:.2f}",
    "valid/copy_rate": "copy rate {:.1%}",
    "valid/bleu": "bleu {:.2f}",
    "valid/chrf": "chrF {:.2f}",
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
        self._task = self._bar.add_task("starting the workers", total=1)
        self._last_printed = -math.inf

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def show(self, records: Iterable[Record]) -> None:
        for record in records:
            if "progress/share" in record:
                self._advance(record)
            elif "progress/teacher" in record:
                self._console.print(f"The teacher has translated {record['progress/teacher']:.0%}")
            elif scores := [
                form.format(record[name]) for name, form in SCORES.items() if name in record
            ]:
                best = record.get("valid/best_step")
                self._console.print(
                    f"step {record['step']}: validation {', '.join(scores)}"
                    + (f" (best at step {best})" if best else "")
                )

    def _advance(self, record: Record) -> None:
        done, seconds = record["progress/share"], record["progress/seconds"]
        parts = [
            f"step {record['step']}",
            f"loss {record['train/loss']:.3f}",
            f"{record['throughput/tokens_per_second']:,.0f} tokens/s",
        ]
        if done >= 1:
            parts.append("validating and testing")
        elif record["step"] > 1:  # the first step is too slow to estimate from
            parts.append(f"{timedelta(seconds=round(seconds * (1 - done) / done))} left")
        self._bar.update(self._task, completed=done, description=", ".join(parts), refresh=True)
        if self._bar.disable and (done >= 1 or seconds - self._last_printed >= LINE_SECONDS):
            self._console.print(f"{done:4.0%} {', '.join(parts)}")
            self._last_printed = seconds
