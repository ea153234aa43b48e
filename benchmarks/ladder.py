"""Go from the diffusion paper's recipe to ours one change at a time, with equal training time.

    python benchmarks/ladder.py runs/ladder [--minutes 3] [--cores 2] [KEY=VALUE ...]

Each run has one core and the bare loop. Run again, it goes on where it stopped.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas
import torch

from denoisemt.cluster.resources import KEEP_MEMORY
from denoisemt.evaluation.scoring import Scorer
from denoisemt.runs.job import load_job
from denoisemt.runs.stored import load_model
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.translation.model_folder import ModelFolder

Changes = dict[str, Any]

RUNGS: dict[str, Changes] = {
    "the paper's recipe": {},
    "cross-entropy, with t uniform": {
        "method.objective": "cross_entropy",
        "method.time_sampling": "uniform",
    },
    "decoding by confidence": {"decode.sampler": "confidence"},
    "mask noise, on a linear schedule": {"method.noise": "mask", "method.schedule": "linear"},
    "no time embedding": {"method.time_embedding": "none"},
    "predicted length, in batches by length": {
        "method.length": "predicted",
        "method.max_length": 128,
        "train.batch_by_length": True,
    },
    "a higher rate, which decays to zero": {
        "train.learning_rate": 0.01,
        "train.decay": "linear",
        "train.gamma": 1.0,
        "train.weight_decay": 0.05,
    },
    "position as a share of the length": {"method.positions": "share"},
    "tied embeddings": {"method.tie_embeddings": True},
    "the target's own vocabulary": {"method.own_vocabulary": True},
    "the target's tag in the decoder": {"method.decoder_tag": True},
    "convolution": {"method.convolution": True},
    "Muon": {"train.optimizer": "muon"},
    "lossless tokenizer, K = 8,192": {"tokenizer.kind": "lossless", "tokenizer.vocab_size": 8192},
    "three lengths": {"decode.lengths": 3},
    "a linear pace": {"decode.pace": "linear"},
    "neighbours settled apart": {"decode.apart": True},
}
BOUND = {
    "method.objective": "bound",
    "method.auxiliary_weight": 1.0,
    "method.time_embedding": "decoder",
}
# Each of these changes the top rung alone.
BRANCHES: dict[str, Changes] = {
    "top, with uniform noise": {"method.noise": "uniform"},
    "top, with unigram noise": {"method.noise": "unigram"},
    "top, on the bound, with uniform noise": BOUND | {"method.noise": "uniform"},
    "top, on the bound, with learned noise": BOUND | {"method.noise": "learned"},
    "top, with another seed": {"run.seed": 2},
}
SHORT = {
    "method.width": 64,
    "train.warmup_steps": 50,
    "train.validate_every": 10**9,
    "train.validation_lines": 1,
    "decode.steps": 10,
    "decode.lengths": 1,
    "decode.pace": "cosine",
    "decode.apart": False,
}
LINES = 150


def climb(settings: Changes, decodings: dict[str, Changes]) -> list[dict[str, Any]]:
    """Train one model, and score it for each rung that differs only in decoding."""
    torch.set_num_threads(1)
    job, peers = load_job("multi30k-diffusion-paper", settings), Peers(torch.device("cpu"))
    job.folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(job.plan(job.prepare().folder), peers)
    trainer.run()
    rows = []
    for name, decoding in decodings.items():
        scorer = Scorer(load_model(ModelFolder.find(job.folder), decoding, "cpu"))
        directions = [each.first(LINES) for each in trainer.corpus.directions("valid")]
        bleu = scorer.validate(directions, {})["valid/bleu"]
        rows.append({"Rung": name, "Steps": trainer.progress.step, "BLEU": bleu})
        print(f"{name}: {bleu:.1f}", file=sys.stderr)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--minutes", type=float, default=3.0)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_intermixed_args()

    settings = SHORT | {"run.root": arguments.root, "train.max_minutes": arguments.minutes}
    settings |= dict(each.split("=", 1) for each in arguments.overrides)
    runs: list[tuple[Changes, dict[str, Changes]]] = []
    for name, changes in RUNGS.items():
        settings = settings | changes
        if changes and all(key.startswith("decode.") for key in changes):
            decodings = runs[-1][1]
            decodings[name] = [*decodings.values()][-1] | changes
        else:
            runs.append((settings, {name: {}}))
    runs += [(settings | changes, {name: {}}) for name, changes in BRANCHES.items()]

    os.environ.update(KEEP_MEMORY)
    with ProcessPoolExecutor(arguments.cores, get_context("spawn")) as pool:
        pending = [
            pool.submit(climb, each | {"run.name": f"rung-{number}"}, decodings)
            for number, (each, decodings) in enumerate(runs)
        ]
        rows = [row for each in pending for row in each.result()]
    print(pandas.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
