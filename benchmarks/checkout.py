"""A translator that runs in its own process, on the code of any checkout or release.

The process runs this file, and uses only the public API, which every release has.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    translations: list[str]
    seconds: float  # on the clock
    cpu_seconds: float


class Checkout:
    def __init__(self, root: Path, model: Path, overrides: Sequence[str]) -> None:
        # Without this check, a wrong path would silently measure the installed package.
        if not (root / "platform" / "denoisemt").is_dir():
            sys.exit(f"{root} is not a checkout: it has no platform/denoisemt")
        self.name = f"{model} in {root}"
        self.process = subprocess.Popen(
            [sys.executable, __file__, model, *overrides],
            env=os.environ | {"PYTHONPATH": str(root.resolve() / "platform")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def translate(self, **arguments: Any) -> Timed:
        """Call `Translator.translate`. Only that call is timed."""
        assert self.process.stdout
        print(json.dumps(arguments), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            sys.exit(f"{self.name} could not translate; the cause is above")
        return Timed(*json.loads(answer))


def serve(model: str, *overrides: str) -> None:
    import denoisemt

    translator = denoisemt.load(model, overrides, device="cpu")
    for arguments in map(json.loads, sys.stdin):
        clock, cpu = time.perf_counter(), time.process_time()
        translations = translator.translate(**arguments)
        timed = Timed(translations, time.perf_counter() - clock, time.process_time() - cpu)
        print(json.dumps(timed), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
