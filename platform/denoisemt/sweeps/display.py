"""A sweep's progress on standard error: a live table on a terminal, and plain lines in a log."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from denoisemt.runs.display import LINE_SECONDS


class Row(NamedTuple):
    candidate: str
    seed: int
    status: str
    step: int
    share: float | None  # of its training, while it runs
    loss: float | None
    score: float | None

    def cells(self) -> list[str]:
        status = self.status
        if self.share is not None:
            status = f"{status}, {self.share:.0%}" if self.share < 1 else "scoring"
        loss, score = ("" if each is None else f"{each:.2f}" for each in (self.loss, self.score))
        return [self.candidate, str(self.seed), status, str(self.step or ""), loss, score]


class TrialsDisplay:
    def __init__(self, metric: str, total: int) -> None:
        self._metric, self._total = metric, total
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(
            "", console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._printed: dict[tuple[str, int], tuple[Row, float]] = {}

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, rows: Sequence[Row]) -> None:
        if self._console.is_interactive:
            self._live.update(self._table(rows), refresh=True)
            return
        now = time.monotonic()
        for row in (row for row in rows if row.status != "waiting"):
            last, then = self._printed.get(row[:2], (None, 0.0))
            if not last or last.status != row.status or (last != row and now - then > LINE_SECONDS):
                label, seed, status, *rest = row.cells()
                named = zip(("step", "loss", self._metric), rest, strict=True)
                parts = [status, *(f"{name} {cell}" for name, cell in named if cell)]
                self._console.print(f"{label}, seed {seed}: {', '.join(parts)}", soft_wrap=True)
                self._printed[row[:2]] = row, now

    def _table(self, rows: Sequence[Row]) -> Table:
        counts = ", ".join(f"{n} {name}" for name, n in Counter(r.status for r in rows).items())
        titles = ("Candidate", "Seed", "Status", "Step", "Loss", self._metric)
        table = Table(*titles, box=box.SIMPLE_HEAD, caption=f"{counts}, of {self._total}")
        # If the screen is too short, those that run come first, then the best.
        ranked = sorted(rows, key=lambda row: (row.status != "running", -(row.score or 0)))
        kept = ranked[: max(1, self._console.height - 7)]
        for row in (row for row in rows if row in kept):
            table.add_row(*row.cells())
        return table
