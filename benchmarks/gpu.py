"""The WMT models at full size: tokens a second, utilisation, memory, and the hours to expect.

    python benchmarks/gpu.py ROOT [--device cuda] [--batch N]

It needs no Ray, MLflow or download: the text is made up, with sentences as long as news has.
On a CPU it counts each step's operations, and assumes a GPU's rate for the hours.
"""

from functools import partial
from pathlib import Path
from statistics import fmean, median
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
    seconds,
    show,
    side_by_side,
)

JOBS = ("wmt14-diffusion-paper", "wmt14-diffusion", "wmt14-unsupervised-paper")
LINES, WORDS, MEAN_LENGTH = 20_000, 40_000, 28
ROUNDS = 3
REPEATS = 20  # of the text in an epoch, so that all timed steps lie in the first one
ASSUMED_RATE = 362e12 / 5  # FLOP/s: a fifth of an L40S's dense bfloat16 rate
CLUSTERS = {  # GPUs, and the assumed bandwidth of their all-reduce in bytes a second
    "1 GPU": (1, np.inf),
    "4 on one node": (4, 8e9),
    "8 at 2.5 Gbit/s": (8, 2.5e9 / 8),
}
NARROW = {"method.width": 16, "train.batch_size": 2, "train.precision": "float32"}


def made_up(folder: Path) -> dict[str, dict[str, Any]]:
    """Write random text, and return the `data` settings of each job."""
    generator = np.random.default_rng(1)
    lengths = generator.gamma(4, MEAN_LENGTH / 4, LINES).astype(int).clip(2, 60)
    probabilities = 1 / np.arange(3, WORDS + 3)
    folder.mkdir(parents=True, exist_ok=True)
    for language in ("en", "fr"):
        letters = generator.integers(ord("a"), ord("z") + 1, (WORDS, 5), np.uint8)
        words = letters.view("S5")[:, 0].astype(str)
        text = generator.choice(words, lengths.sum(), p=probabilities / probabilities.sum())
        lines = np.split(text, lengths.cumsum()[:-1])
        (folder / language).write_text("".join(" ".join(line) + "\n" for line in lines))
    pairs = {"data.root": folder, "method.zero_resource": 0}
    pairs["data.parallel"] = [{"languages": ["en", "fr"], "train": ["en", "fr"], "weight": REPEATS}]
    alone = {"data.root": folder, "data.parallel": []}
    alone["data.monolingual"] = [
        {"language": each, "train": each, "weight": REPEATS} for each in ("en", "fr")
    ]
    return dict(zip(JOBS, (pairs, pairs, alone), strict=True))


def start(name: str, settings: dict[str, Any], device: str) -> Trainer:
    trainer = bare_trainer(name, settings | {"cluster.workers": 1, "train.accumulation": 1}, device)
    # Most of an unsupervised run back-translates with the model, not with the lexicon.
    trainer.method.start_from(trainer.method.model)
    return trainer


def measure(name: str, settings: dict[str, Any], device: str, size: int | None) -> dict[str, str]:
    """Time each batch only once, as in training, so that planning for a new shape is counted."""
    job, on_gpu = load_job(name), device != "cpu"
    passes = (job.cluster.workers or 1) * job.train.accumulation
    size, steps = size or job.train.batch_size // passes, 20 if on_gpu else 2
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    by_length = job.train.batch_by_length and on_gpu
    whole = {"train.batch_size": size, "train.batch_by_length": by_length}
    trainer = start(name, settings | whole, device)
    dtype = torch.bfloat16 if trainer.updaters[0].bfloat16 else torch.float32
    times, peaks = side_by_side(
        partial(seconds, trainer.step, steps),
        partial(matmul_rate, dtype, trainer.peers.device),
        rounds=ROUNDS,
    )
    timed = range(trainer.progress.batch - ROUNDS * steps, trainer.progress.batch)
    batches = [trainer.passes(index)[0][0] for index in timed]
    shapes = {(batch.source.shape, batch.target.shape) for batch in batches}
    tokens = fmean(batch.target.count_nonzero().item() for batch in batches)
    flops, step = model_flops(trainer, timed), fmean(times)
    gradient = sum(4 * p.numel() for each in trainer.updaters for p in each.parameters)
    # However small a worker's part of the batch is, the host must still launch every kernel.
    host_time = seconds(start(name, settings | NARROW, device).step, 5)

    sentence = step / size if on_gpu else flops / size / ASSUMED_RATE
    row = {
        "Job": name,
        "Batch shapes": f"{len(shapes)} in {len(batches)} steps",
        "Tokens a second": f"{tokens / step:,.0f}",
        "Utilisation": f"{flops / step / median(peaks):.0%}",
        "Memory": f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if on_gpu else "",
        "GFLOP a sentence": f"{flops / size / 1e9:.1f}",
        "Gradient": f"{gradient / 1e6:.0f} MB",
        "Host time per step": f"{1000 * host_time:.0f} ms",
    }
    for label, (count, bandwidth) in CLUSTERS.items():
        step = max(host_time, sentence * job.train.batch_size / count) + 2 * gradient / bandwidth
        row[f"Estimated hours, {label}"] = f"{job.train.steps * step / 3600:.0f}"
    return row


def main() -> None:
    as_a_worker()
    parser = arguments(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--batch", type=int, help="sentences; by default, one GPU's part of a batch"
    )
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
