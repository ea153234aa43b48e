"""Show a sweep's progress on standard error: a live table on a terminal, or else plain lines."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from denoisemt.runs.display import LINE_SECONDS
from denoisemt.sweeps.trial_store import Trial
from denoisemt.training.history import Record


class TrialsDisplay:
    def __init__(self, metric: str, total: int) -> None:
        self._metric, self._total = metric, total
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(
            "", console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._printed: dict[str, tuple[str, list[str], float]] = {}  # status, cells and time

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, trials: Sequence[Trial], histories: Mapping[str, list[Record]]) -> None:
        """Show all trials. `histories` has the metrics so far of the active ones, by name."""
        rows = {trial.name: _cells(trial, histories.get(trial.name, [])) for trial in trials}
        if self._console.is_interactive:
            self._live.update(self._table(trials, rows), refresh=True)
            return
        for trial in trials:
            row, now = rows[trial.name], time.monotonic()
            status, last, then = self._printed.get(trial.name, ("waiting", row, now))
            if status != trial.status or (last != row and now - then > LINE_SECONDS):
                named = zip(("step", "loss", self._metric), row[3:], strict=True)
                parts = [row[2], *(f"{name} {cell}" for name, cell in named if cell)]
                self._console.print(f"{row[0]}, seed {row[1]}: {', '.join(parts)}", soft_wrap=True)
                self._printed[trial.name] = trial.status, row, now

    def _table(self, trials: Sequence[Trial], rows: dict[str, list[str]]) -> Table:
        counts = ", ".join(f"{n} {name}" for name, n in Counter(t.status for t in trials).items())
        titles = ("Candidate", "Seed", "Status", "Step", "Loss", self._metric)
        table = Table(*titles, box=box.SIMPLE_HEAD, caption=f"{counts}, of {self._total}")
        # If the screen is too short, keep the running trials, then the best.
        ranked = sorted(trials, key=lambda each: (each.status != "running", -(each.score or 0)))
        kept = {trial.name for trial in ranked[: max(1, self._console.height - 7)]}
        for name in filter(kept.__contains__, rows):
            table.add_row(*rows[name])
        return table


def _cells(trial: Trial, history: list[Record]) -> list[str]:
    status: str = trial.status
    latest = next((each for each in reversed(history) if "progress/share" in each), {})
    if (done := latest.get("progress/share")) is not None:
        status = f"{status}, {done:.0%}" if done < 1 else "scoring"
    numbers = ("" if n is None else f"{n:.2f}" for n in (latest.get("train/loss"), trial.score))
    return [trial.candidate, str(trial.seed), status, str(trial.steps or ""), *numbers]
