"""What Ray and MLflow cost, and what a second worker buys.

python benchmarks/overhead.py ROOT [--data MULTI30K] [--rounds 3]
"""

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
    """Steps a second. It removes the run."""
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
    """In a new root, so the corpus is generated and prepared, and MLflow's store is made."""
    with tempfile.TemporaryDirectory() as root:
        began = time.time()
        command("train", "demo", f"run.root={root}", "train.steps=1", "decode.steps=1")
        return float(History(Path(root, "demo")).read_new()[0]["time"] - began)


def trial_costs() -> list[float]:
    """From each trial's last step to the first of the next, in which it is also scored."""
    with tempfile.TemporaryDirectory() as root:
        command("sweep", "demo", f"run.root={root}", "sweep.max_concurrent=1", "train.steps=20")
        folders = Path(root).glob("*/*-seed*")
        spans = sorted(
            [r["time"] for r in History(each).read_new() if "train/loss" in r] for each in folders
        )
    return [later[0] - earlier[-1] for earlier, later in pairwise(spans)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    os.environ.update(KEEP_MEMORY, GLOO_SOCKET_IFNAME="lo")
    settings = [f"{key}={value}" for key, value in (places(given) | SHORT).items()]
    shutil.rmtree(given.root / "overhead", ignore_errors=True)
    half, one, two, on_ray, starts = side_by_side(
        partial(bare_rate, [*settings, "train.batch_size=64"], 1),
        partial(bare_rate, settings, 1),
        partial(bare_rate, settings, 2),
        partial(ray_rate, settings),
        first_step,
        rounds=given.rounds,
    )
    found = {
        "Steps a second on Ray with MLflow, over the bare loop's": ratios(on_ray, two),
        "Work of two workers over one's, with 64 sentences for each": [
            2 * each for each in ratios(two, half)
        ],
        "The same, with 128 sentences between them": ratios(two, one),
        "Seconds from `train demo` to its first step": starts,
        "Seconds that a trial costs beyond its steps": trial_costs(),
        "Seconds for `--help`": [seconds(partial(command, "--help")) for _ in range(9)],
    }
    show("The platform", [{"": name, "Measured": spread(each)} for name, each in found.items()])


if __name__ == "__main__":
    main()
