"""Models that learn a few lines by heart in a second."""

from pathlib import Path

import denoisemt
from bare import pair_job, trainer_for
from denoisemt.runs.job import load_job

STORED = Path(__file__).parent / "stored/1"
TINY = {"method.width": 32, "method.layers": 1, "data.hold_out": 0, "train.warmup_steps": 5}
BY_HEART = {
    "method.name": "autoregressive",
    "method.dropout": 0,
    "train.steps": 60,
    "train.learning_rate": 0.01,
}


def job_for(folder, sources, targets, overrides):
    sides = ("".join(f"{line}\n" for line in side).encode() for side in (sources, targets))
    return load_job(pair_job(folder, *sides), TINY | overrides)


def learned(folder, pairs, overrides=None):
    """Return a translator that knows these pairs, which are de-en unless the overrides say so."""
    job = job_for(folder, *zip(*pairs, strict=True), BY_HEART | (overrides or {}))
    trainer_for(job).run()
    return denoisemt.load(job.folder, device="cpu")
