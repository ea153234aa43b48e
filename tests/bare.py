"""Small jobs, and the loop without Ray."""

import json

import torch

from denoisemt.corpus.preparation import prepare_corpus
from denoisemt.job import load_job
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers

SMALL = {
    "method.width": 32,
    "method.layers": 1,
    "train.batch_size": 32,
    "train.learning_rate": 0.01,
    "train.warmup_steps": 20,
    "train.validation_lines": 16,
    "train.validate_every": 1000,
    "decode.steps": 4,
}

# Every test that takes `recipe` is a contract: a new method or recipe is one more entry here.
RECIPES = {
    "reparameterised": {},
    "paper": {
        "method.noise": "uniform",
        "method.schedule": "cosine",
        "method.timesteps": 8,
        "method.time_sampling": "importance",
        "method.objective": "bound",
        "method.length": "fixed",
        "method.max_length": 24,
        "method.positions": "axial",
        "method.time_embedding": "both",
        "method.tie_embeddings": False,
        "train.batch_by_length": False,
        "decode.sampler": "posterior",
    },
}


def small_job(root, name, recipe="reparameterised", overrides=None):
    place = {"run.root": root, "run.name": name}
    return load_job("demo", SMALL | RECIPES[recipe] | place | (overrides or {}))


def plan_for(job):
    job.folder.mkdir(parents=True, exist_ok=True)
    return job.plan(prepare_corpus(job.data, job.tokenizer, job.cache).folder)


def trainer_for(job, device="cpu"):
    return Trainer(plan_for(job), Peers(torch.device(device)))


def records(folder, key):
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if key in record]


def pair_job(folder, source, target, **more):
    """A job on two files that hold these bytes. `more` gives other splits in the same way."""
    folder.mkdir(parents=True, exist_ok=True)
    entry = {"languages": ["de", "en"]}
    for split, sides in {"train": (source, target), **more}.items():
        entry[split] = [f"{split}.de", f"{split}.en"]
        for name, content in zip(entry[split], sides, strict=True):
            (folder / name).write_bytes(content)
    return {
        "run": {"root": str(folder / "runs")},
        "data": {"root": str(folder), "parallel": [entry]},
        "method": {"name": "diffusion"},
    }
