"""Measure the overhead of Ray and MLflow, and the speed-up from a second worker.

python benchmarks/overhead.py ROOT [--data MULTI30K] [--rounds 3] [--start-up]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import distributed, multiprocessing

from denoisemt.cluster.resources import KEEP_MEMORY
from denoisemt.runs.job import load_job
from denoisemt.training.history import History
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.settings import Plan
from measuring import arguments, places, ratios, seconds, show, side_by_side, spread

JOB, WARM, STEPS = "multi30k-diffusion", 20, 100
SHORT = {
    "run.name": "overhead",
    "run.defaults": "fixed",
    "method.length": "predicted",
    "method.zero_resource": 0,
    "train.steps": STEPS,
    "train.validation_lines": 1,
    "data.parallel.2": "null",
    "data.parallel.1.test": "null",
    "data.parallel.0.test": "null",
}


def command(*words: object, **settings: Any) -> None:
    given = [*map(str, words), *(f"{key}={value}" for key, value in settings.items())]
    done = subprocess.run([sys.executable, "-m", "denoisemt", *given], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())


def steady_rate(folder: Any) -> float:
    """Return a run's steps per second after its warm-up, and delete the run."""
    times = {r["step"]: r["time"] for r in History(folder).read_new() if "train/loss" in r}
    shutil.rmtree(folder)
    return (STEPS - WARM) / (times[STEPS] - times[WARM])


def _rank(rank: int, size: int, plan: Plan) -> None:
    torch.set_num_threads(1)
    store = f"file://{plan.folder}/rendezvous"
    distributed.init_process_group("gloo", store, rank=rank, world_size=size)
    Trainer(plan, Peers.join(torch.device("cpu"))).run()
    distributed.destroy_process_group()


def bare_rate(settings: list[str], workers: int) -> float:
    job = load_job(JOB, settings)
    job.folder.mkdir(parents=True)
    multiprocessing.spawn(_rank, (workers, job.plan(job.prepare().folder)), workers)
    return steady_rate(job.folder)


def ray_rate(settings: list[str]) -> float:
    command("train", JOB, *settings)
    return steady_rate(load_job(JOB, settings).folder)


def first_step() -> float:
    """Time the first step in a new root, which includes making the corpus and MLflow's store."""
    with tempfile.TemporaryDirectory() as root:
        began = time.time()
        command("train", "demo", f"run.root={root}", "train.steps=1", "decode.steps=1")
        return float(History(Path(root, "demo")).read_new()[0]["time"] - began)


def trial_costs() -> list[float]:
    """Time the gap from each trial's last step to the next trial's first. It includes scoring."""
    with tempfile.TemporaryDirectory() as root:
        command("sweep", "demo", f"run.root={root}", "sweep.max_concurrent=1", "train.steps=20")
        folders = Path(root).glob("*/*-seed*")
        spans = sorted(
            [r["time"] for r in History(each).read_new() if "train/loss" in r] for each in folders
        )
    return [later[0] - earlier[-1] for earlier, later in pairwise(spans)]


def step_ratios(given: argparse.Namespace) -> dict[str, list[float]]:
    settings = [f"{key}={value}" for key, value in (places(given) | SHORT).items()]
    shutil.rmtree(given.root / "overhead", ignore_errors=True)
    half, one, two, on_ray = side_by_side(
        partial(bare_rate, [*settings, "train.batch_size=64"], 1),
        partial(bare_rate, settings, 1),
        partial(bare_rate, settings, 2),
        partial(ray_rate, settings),
        rounds=given.rounds,
    )
    return {
        "Steps per second with Ray and MLflow, relative to the plain loop": ratios(on_ray, two),
        "Throughput of two workers relative to one, with 64 sentences per worker": [
            2 * each for each in ratios(two, half)
        ],
        "The same, with a total batch of 128 sentences": ratios(two, one),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--start-up", action="store_true", help="time only the first step and a trial's overhead"
    )
    given = parser.parse_args()
    os.environ.update(KEEP_MEMORY, GLOO_SOCKET_IFNAME="lo")
    found = {} if given.start_up else step_ratios(given)
    found["Seconds from `train demo` to its first step"] = [
        first_step() for _ in range(given.rounds)
    ]
    found["Seconds that a trial takes beyond its steps"] = trial_costs()
    if not given.start_up:
        found["Seconds for `--help`"] = [seconds(partial(command, "--help")) for _ in range(9)]
    show("The platform", [{"": name, "Measured": spread(each)} for name, each in found.items()])


if __name__ == "__main__":
    main()
