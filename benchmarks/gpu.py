"""The WMT models at full size: tokens a second, share of peak, memory, and the hours to expect.

    python benchmarks/gpu.py ROOT [--device cuda] [--batch N]

It needs no Ray, MLflow or download: the text is made up, with sentences as long as news has.
On a CPU it counts each step's operations, and assumes a GPU's rate for the hours.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from denoisemt.runs.job import load_job
from denoisemt.training.loop import Trainer
from measuring import (
    arguments,
    as_a_worker,
    bare_trainer,
    matmul_rate,
    model_flops,
    ratios,
    seconds,
    show,
    side_by_side,
    spread,
)

JOBS = ("wmt14-diffusion-paper", "wmt14-diffusion", "wmt14-unsupervised")
LINES, WORDS, MEAN_LENGTH = 20_000, 40_000, 28
ASSUMED_RATE = 200e12  # FLOP/s: a fifth of an H100's peak in bfloat16
BANDWIDTHS = {1: np.inf, 8: 150e9, 64: 25e9}  # assumed, in bytes a second for each GPU
NARROW = {"method.width": 16, "train.batch_size": 2, "train.precision": "float32"}


def made_up(folder: Path) -> dict[str, dict[str, Any]]:
    """Each job's `data`."""
    generator = np.random.default_rng(1)
    lengths = generator.gamma(4, MEAN_LENGTH / 4, LINES).astype(int).clip(2, 60)
    chances = 1 / np.arange(3, WORDS + 3)
    folder.mkdir(parents=True, exist_ok=True)
    for language in ("en", "fr"):
        letters = generator.integers(ord("a"), ord("z") + 1, (WORDS, 5), np.uint8)
        words = letters.view("S5")[:, 0].astype(str)
        text = generator.choice(words, lengths.sum(), p=chances / chances.sum())
        lines = np.split(text, lengths.cumsum()[:-1])
        (folder / language).write_text("".join(" ".join(line) + "\n" for line in lines))
    pairs = {"data.root": folder, "method.zero_resource": 0}
    pairs["data.parallel"] = [{"languages": ["en", "fr"], "train": ["en", "fr"]}]
    alone = {"data.root": folder, "data.parallel": []}
    alone["data.monolingual"] = [{"language": each, "train": each} for each in ("en", "fr")]
    return dict(zip(JOBS, (pairs, pairs, alone), strict=True))


def timed_step(trainer: Trainer, steps: int) -> float:
    trainer.progress.batch = 0
    return seconds(trainer.step, steps)


def start(name: str, settings: dict[str, Any], device: str) -> Trainer:
    trainer = bare_trainer(name, settings | {"cluster.workers": 1}, device)
    if steps := trainer.method.iteration_steps:
        trainer.method.steps += steps  # on to back-translation, which most of a run does
    return trainer


def measure(name: str, settings: dict[str, Any], device: str, size: int | None) -> dict[str, str]:
    job, on_gpu = load_job(name), device != "cpu"
    size, steps = size or max(32, job.train.batch_size // job.cluster.workers), 20 if on_gpu else 2
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    whole = {
        "train.batch_size": size,
        "train.batch_by_length": job.train.batch_by_length and on_gpu,
    }
    trainer = start(name, settings | whole, device)
    flops, half = model_flops(trainer, range(steps)), trainer.updaters[0].bfloat16
    tokens = sum(
        trainer.passes(index)[0][0].target.count_nonzero().item() for index in range(steps)
    )
    peak = partial(matmul_rate, torch.bfloat16 if half else torch.float32, trainer.peers.device)
    times, peaks = side_by_side(partial(timed_step, trainer, steps), peak, rounds=3)
    gradient = sum(4 * p.numel() for each in trainer.updaters for p in each.parameters)
    # However small a worker's share, the host must still make every call.
    floor = timed_step(start(name, settings | NARROW, device), 5)

    sentence = min(times) / size if on_gpu else flops / size / ASSUMED_RATE
    row = {
        "Job": name,
        "Tokens a second": spread([tokens / steps / each for each in times], ",.0f"),
        "Share of the matrix rate": spread(ratios([flops / each for each in times], peaks), ".0%"),
        "Memory": f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if on_gpu else "",
        "GFLOP a sentence": f"{flops / size / 1e9:.1f}",
        "Gradient": f"{gradient / 1e6:.0f} MB",
        "Least step": f"{1000 * floor:.0f} ms",
    }
    for count, bandwidth in BANDWIDTHS.items():
        step = max(floor, sentence * job.train.batch_size / count) + 2 * gradient / bandwidth
        hours = f"{job.train.steps * step / 3600:.0f}" if count <= job.train.batch_size else ""
        row[f"Estimated hours on {count}"] = hours
    return row


def main() -> None:
    as_a_worker()
    parser = arguments(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch", type=int, help="sentences; by default, one GPU's share")
    given = parser.parse_args()
    if given.device != "cpu" and not torch.cuda.is_available():
        parser.error("there is no GPU; try --device cpu --batch 8")
    root = given.root.resolve()
    rows = [
        measure(name, data | {"run.root": root}, given.device, given.batch)
        for name, data in made_up(root / "made-up").items()
    ]
    name = "the CPU" if given.device == "cpu" else torch.cuda.get_device_name()
    show(f"The WMT models, on {name}", rows)


if __name__ == "__main__":
    main()
