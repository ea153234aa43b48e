"""`metrics.jsonl`: rank zero appends to it, and the launching process reads it as it grows."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from denoisemt.base.errors import InputError, StorageError
from denoisemt.base.locks import RunLock
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.training.schedule import Progress

Record = dict[str, Any]  # `step`, `time` in Unix seconds, and metrics by name

UPLOAD_SECONDS = 10.0
UPLOAD_FRACTION = 0.01  # the most of the run's time that uploads may take


class History:
    """A reader that copes with the file growing, or being truncated by restarted workers."""

    def __init__(self, run: Location) -> None:
        self.path = RunFolder(run).metrics
        self.records: list[Record] = []
        self._offset, self._last = 0, b""

    def read_new(self) -> list[Record]:
        """Return the complete records that were written since the last call."""
        try:
            with self.path.open("rb") as file:
                start = self._offset - len(self._last)
                file.seek(min(start, file.seek(0, os.SEEK_END)))
                content = file.read()
                # Lines have timestamps, so the last one read is gone only after a restart.
                if rewound := not content.startswith(self._last):
                    file.seek(start := 0)
                    content = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return []
        lines = content.split(b"\n")[:-1]
        skipped = bool(self._last and not rewound)
        first = 1 if rewound else len(self.records) + 1
        new = [self._parse(line, number) for number, line in enumerate(lines[skipped:], first)]
        self._offset = start + sum(map(len, lines)) + len(lines)
        self._last = lines[-1] + b"\n" if lines else b""
        if rewound:
            seen, self.records = self.records, new
            return [each for n, each in enumerate(new) if seen[n : n + 1] != [each]]
        self.records += new
        return new

    def _parse(self, line: bytes, number: int) -> Record:
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.path}, line {number}: damaged; delete that line") from error


class HistoryWriter:
    """The writer first drops the records after the checkpoint, as those steps are repeated."""

    def __init__(self, run: Location, progress: Progress, lock: RunLock | None = None) -> None:
        self._path, self._lock = RunFolder(run).metrics, lock
        self._lines = [
            json.dumps(record) + "\n"
            for record in History(run).read_new()
            if progress.step
            and record["step"]
            <= (progress.validated_step if "valid/best_step" in record else progress.step)
        ]
        self._replace()

    def append(self, step: int, metrics: Mapping[str, float]) -> None:
        line = json.dumps({"step": step, "time": time.time(), **metrics}) + "\n"
        if isinstance(self._path, Path):
            self._check()
            with self._path.open("a", encoding="utf-8") as file:
                file.write(line)
            return
        # Object stores cannot append, so the whole file is uploaded periodically.
        self._lines.append(line)
        if time.monotonic() >= self._due:
            with suppress(StorageError):
                self._replace()

    def flush(self) -> None:
        """Make the records durable. Call it before saving a checkpoint, which must not be ahead."""
        if isinstance(self._path, Path):
            self._check()
            with self._path.open("ab") as file:
                os.fsync(file.fileno())
        else:
            self._replace()

    def _replace(self) -> None:
        began = time.monotonic()
        try:
            self._check()
            write_text(self._path, "".join(self._lines))
        finally:
            self._due = began + max(UPLOAD_SECONDS, (time.monotonic() - began) / UPLOAD_FRACTION)

    def _check(self) -> None:
        if self._lock:
            self._lock.check()
