"""What the benchmarks share: the bare loop, and timing things side by side."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from denoisemt.cluster.resources import KEEP_MEMORY
from denoisemt.runs.job import load_job
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers

ROUNDS = 5
# So that only steps are timed.
STEPS_ONLY = {f"train.{name}_every": 10**9 for name in ("validate", "checkpoint")}


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("root", type=Path, help="a folder for runs, and for the prepared corpus")
    parser.add_argument("--data", help="a copy of Multi30k; without it, the jobs download one")
    return parser


def places(given: argparse.Namespace) -> dict[str, Any]:
    return {"run.root": given.root.resolve()} | ({"data.root": given.data} if given.data else {})


def as_a_worker(**more: str) -> None:
    """Restart this process with a worker's glibc settings, which are read only at start-up."""
    if not os.environ.items() >= (wanted := KEEP_MEMORY | more).items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | wanted)


def bare_trainer(job: Any, overrides: Mapping[str, Any], device: str = "cpu") -> Trainer:
    """Return a new trainer that runs without Ray and has taken its first step."""
    loaded = load_job(
        job, {"run.name": "steps", "train.max_minutes": None} | STEPS_ONLY | overrides
    )
    loaded.folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(loaded.plan(loaded.prepare().folder), Peers(torch.device(device)))
    trainer.step()
    return trainer


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - began) / repeats


def matmul_rate(kind: torch.dtype, device: torch.device) -> float:
    """Return the FLOP/s of multiplying large square matrices, as the best of three."""
    size = 1536 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device).to(kind)
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(3))


def model_flops(trainer: Trainer, batches: range) -> float:
    """Return the mean FLOPs of a step's forward and backward passes, without the optimiser."""
    counter = FlopCounterMode(display=False)
    # The counter does not know the fused kernels of attention and of the LSTM.
    with (
        counter,
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
    ):
        for batch, _ in (each for index in batches for each in trainer.passes(index)):
            for learner in trainer.learners:
                learner.module(batch).total.backward()
    return counter.get_total_flops() / len(batches)


def side_by_side(*cases: Callable[[], float], rounds: int = ROUNDS) -> list[list[float]]:
    """Return each case's readings. Cases take turns, so that a slow period affects them all."""
    turns = [[case() for case in cases] for _ in range(rounds)]
    return [list(readings) for readings in zip(*turns, strict=True)]


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


def spread(values: Sequence[float], form: str = ".2f") -> str:
    """Format the median and the range."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def show(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    print(f"## {title}\n\n{tabulate(rows, 'keys', 'pipe', disable_numparse=True)}\n", flush=True)
