"""Measure preparation's time and memory at two sizes, a second launch, and an epoch's start.

    python benchmarks/preparation.py GERMAN ENGLISH SCRATCH [PAIRS]

GERMAN and ENGLISH are aligned real text, whose half sentences are joined into distinct pairs: a
tenth of PAIRS (4,500,000), then all. SCRATCH needs 5 GB. Run it on idle cores.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import torch

from denoisemt.data.epoch import Epoch
from denoisemt.data.lines import read_lines
from denoisemt.data.prepared import Side
from denoisemt.runs.job import load_job
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers

EPOCH_PAIRS = 45_000_000


def write_job(texts: list[Path], folder: Path, pairs: int) -> Path:
    folder.mkdir()
    rows = dict.fromkeys(zip(*map(read_lines, texts), strict=True))
    sentences = [[line.split() for line in row] for row in rows]
    sentences = [row for row in sentences if min(map(len, row)) >= 8]
    chosen = np.random.default_rng(0).choice(len(sentences) ** 2, pairs, replace=False)
    for side, language in enumerate(("de", "en")):
        words = [row[side] for row in sentences]
        heads = [" ".join(each[: len(each) // 2]) for each in words]
        tails = [" ".join(each[len(each) // 2 :]) for each in words]
        with (folder / f"train.{language}").open("w", encoding="utf-8") as file:
            for head, tail in zip(*divmod(chosen, len(words)), strict=True):
                file.write(f"{heads[head]} {tails[tail]}\n")
    entry = {"languages": ["de", "en"], "train": ["train.de", "train.en"]}
    job = {"run": {"root": str(folder)}, "data": {"root": str(folder), "parallel": [entry]}}
    (folder / "job.yaml").write_text(json.dumps(job | {"tokenizer": {"vocab_size": 32768}}))
    return folder / "job.yaml"


def prepare(job: Path) -> tuple[float, float, dict]:
    """Run `prepare`, and return its seconds, its peak private memory in GB and its counts."""
    command = [sys.executable, "-m", "denoisemt", "prepare", str(job), "--json"]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = psutil.Process(process.pid).memory_info()
                peak = max(peak, memory.rss - memory.shared)  # mapped files are not private
            time.sleep(0.1)
        return time.perf_counter() - began, peak / 1e9, json.load(process.stdout)[0]


def relaunch(path: Path) -> tuple[float, float]:
    """Return the seconds to find the cached corpus, and then to finish the first step."""
    began = time.perf_counter()
    job = load_job(path)
    plan = job.plan(job.prepare().folder)
    found = time.perf_counter()
    job.folder.mkdir()
    Trainer(plan, Peers(torch.device("cpu"))).advance()
    return found - began, time.perf_counter() - found


def epoch_seconds(path: Path, folder: Path) -> float:
    """Return the seconds to an epoch's first batch, over sentences of random lengths."""
    lengths = np.random.default_rng(0).integers(1, 60, EPOCH_PAIRS + 1)
    np.cumsum(lengths).tofile(folder / "offsets")
    offsets = np.memmap(folder / "offsets", np.int64, "r")
    pair = tuple(Side(language, np.empty(0, np.int32), offsets) for language in ("de", "en"))
    vocabulary = load_job(path).prepare().vocabulary
    corpus = SimpleNamespace(training=[pair], monolingual=[], vocabulary=vocabulary)
    began = time.perf_counter()
    Epoch(corpus, 1, 0, batch_size=512, balance=True, by_length=True).batch(0)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("texts", nargs=2, type=Path, metavar="TEXT")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("pairs", nargs="?", type=int, default=4_500_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        times = []
        for pairs in (arguments.pairs // 10, arguments.pairs):
            job = write_job(arguments.texts, Path(scratch, str(pairs)), pairs)
            seconds, memory, count = prepare(job)
            times.append(seconds)
            kept = f"{count['kept']:,} kept, dropped {count['reasons']}"
            print(f"{pairs:,} pairs: {seconds:.0f} s, {memory:.2f} GB; {kept}", flush=True)
        print(f"Ten times the pairs take {times[1] / times[0]:.1f} times as long")
        print(
            "Launched again: {:.2f} s to find it, {:.2f} s to the first step".format(*relaunch(job))
        )
        seconds = epoch_seconds(job, Path(scratch))
        print(f"The first batch of an epoch over {EPOCH_PAIRS:,} pairs: {seconds:.2f} s")


if __name__ == "__main__":
    main()
