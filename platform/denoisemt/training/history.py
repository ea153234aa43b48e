"""`metrics.jsonl`: the first worker appends to it, and the launching process follows it."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from denoisemt.storage import write_text

Record = dict[str, Any]  # `step`, `time` in Unix seconds, and metrics by name


class History:
    def __init__(self, run: Path) -> None:
        self.path = run / "metrics.jsonl"
        self._offset = 0

    def append(self, step: int, metrics: Mapping[str, float]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, "time": time.time(), **metrics}) + "\n")

    def read_new(self) -> list[Record]:
        """The whole records written since the last call."""
        if not self.path.exists():
            return []
        with self.path.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        return [json.loads(line) for line in lines]

    def rewind(self, step: int) -> None:
        """Forget what came after `step`: a resumed run does those steps again. 0 forgets all."""
        self._offset = 0
        kept = [record for record in self.read_new() if step and record["step"] <= step]
        write_text(self.path, "".join(json.dumps(record) + "\n" for record in kept))
        self._offset = 0
