"""Against JoeyNMT 2.3 on hsb-de: its BLEU after half an hour, and ours in a quarter of that time.

    python benchmarks/peer.py ROOT [--hsb-de FOLDER] [--cores 2] [--python PEER_PYTHON]

JoeyNMT tries three learning rates, and the best goes on; the others' time is not counted. Ours is
a plain job. A trained model that is already in ROOT is used as it is.
"""

import json
import os
import re
import signal
import statistics
import subprocess
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import sacrebleu
import torch
import yaml

import denoisemt
from denoisemt.data.texts import locate_text
from denoisemt.runs.job import load_job
from denoisemt.training.history import History
from measuring import arguments, as_a_worker, seconds, show

HERE = Path(__file__).resolve().parent / "joeynmt"
JOB, LANGUAGES = "hsb-de-autoregressive", ("hsb", "de")
MINUTES, TRIAL_MINUTES = 30, 4
LEARNING_RATES = (0.001, 0.003, 0.009)
TEST_LINES = 300  # JoeyNMT decodes only a few sentences a second
VOCABULARY = """
import sentencepiece
sentencepiece.SentencePieceTrainer.train(
    input="train.hsb,train.de", model_prefix="pieces", vocab_size=8192, model_type="bpe",
    character_coverage=1.0, unk_id=0, pad_id=1, bos_id=2, eos_id=3, minloglevel=2)
"""


class Peer:
    def __init__(self, python: Path, folder: Path, settings: dict[str, Any]) -> None:
        self.command, self.folder = [str(python.absolute()), "-m", "joeynmt"], folder
        folder.mkdir(parents=True, exist_ok=True)
        job, self.text = load_job(JOB, settings), {}
        for split in ("train", "valid", "test"):
            rows = locate_text(job.data.parallel[0], split, job.data.root, job.cache).rows()
            rows = islice(rows, TEST_LINES if split == "test" else None)
            self.text[split] = [list(side) for side in zip(*rows, strict=True)]
            for language, lines in zip(LANGUAGES, self.text[split], strict=True):
                (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n", "utf-8")
        if not (folder / "pieces.model").exists():
            subprocess.run([self.command[0], "-c", VOCABULARY], cwd=folder, check=True)
        pieces = (folder / "pieces.vocab").read_text("utf-8")
        (folder / "pieces.txt").write_text(re.sub(r"\t.*", "", pieces), "utf-8")

    def train(self, name: str, minutes: float, **training: Any) -> float:
        """Return its own count of tokens a second. The clock starts after its first steps."""
        record = self.folder / f"{name}.json"
        if not record.exists():
            config = yaml.safe_load((HERE / "transformer.yaml").read_bytes()) | {"model_dir": name}
            config["training"] |= training
            config["testing"]["load_model"] = f"{name}/latest.ckpt"
            (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
            record.write_text(json.dumps(self._run(name, minutes)))
        return statistics.harmonic_mean(json.loads(record.read_text()))

    def _run(self, name: str, minutes: float) -> list[float]:
        command, rates = [*self.command, "train", f"{name}.yaml", "--skip-test"], []
        # A background job of a shell ignores the signal that makes JoeyNMT save.
        options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL)}
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, **options) as peer:
            try:
                for line in peer.stderr:
                    if rate := re.search(rb"Tokens per Sec: +(\d+)", line):
                        if not rates:
                            end = time.monotonic() + 60 * minutes
                        rates.append(float(rate[1]))
                        if time.monotonic() > end:
                            return rates
                raise RuntimeError(f"JoeyNMT ended; see {self.folder / name}/train.log")
            finally:
                peer.send_signal(signal.SIGINT)
                peer.communicate()

    def translate(self, name: str, lines: list[str]) -> tuple[list[str], float]:
        """Return the translations, and the seconds of search by its own clock."""
        done = subprocess.run(
            [*self.command, "translate", f"{name}.yaml"],
            input="\n".join(lines).encode(),
            cwd=self.folder,
            capture_output=True,
            check=True,
        )
        took = float(re.findall(rb"Generation took ([\d.]+)", done.stderr)[0])
        return done.stdout.decode().removesuffix("\n").split("\n"), took

    def best_learning_rate(self) -> float:
        """No trial translates yet, so its loss decides. In a first epoch every batch is unseen."""
        losses = {}
        for rate in LEARNING_RATES:
            self.train(f"rate-{rate}", TRIAL_MINUTES, learning_rate=rate)
            log = (self.folder / f"rate-{rate}/train.log").read_text("utf-8")
            losses[rate] = statistics.fmean(map(float, re.findall(r"Loss: +([\d.]+)", log)[-5:]))
        rows = [{"Learning rate": f"{k}", "Loss": f"{v:.2f}"} for k, v in losses.items()]
        show(f"JoeyNMT after {TRIAL_MINUTES} minutes", rows)
        return min(losses, key=losses.__getitem__)


def row(
    name: str, minutes: float, rate: float, answers: list[str], took: float, references: list[str]
) -> dict[str, str]:
    return {
        "": name,
        "Minutes": f"{minutes:.1f}",
        "Tokens a second": f"{rate:,.0f}",
        "Test SacreBLEU": f"{sacrebleu.corpus_bleu(answers, [references]).score:.1f}",
        "chrF": f"{sacrebleu.corpus_chrf(answers, [references]).score:.1f}",
        "Sentences a second": f"{len(answers) / took:.0f}",
    }


def theirs(peer: Peer) -> dict[str, str]:
    best = peer.best_learning_rate()
    resumed = {"learning_rate": best, "load_model": f"rate-{best}/latest.ckpt"}
    rate = peer.train("model", MINUTES - TRIAL_MINUTES, **resumed)
    sources, references = peer.text["test"]
    return row("JoeyNMT", MINUTES, rate, *peer.translate("model", sources), references)


def ours(
    settings: dict[str, Any], cores: int, sources: list[str], references: list[str]
) -> dict[str, str]:
    plain = {
        "run.name": "against-joeynmt",
        "data.parallel.0.one_way": True,
        "data.parallel.0.test": None,
        "train.max_minutes": MINUTES / 4,
        "cluster": {"workers": cores, "cpus_per_worker": 1, "gpu": False},
    }
    folder = denoisemt.train(JOB, settings | plain).folder
    history = [each for each in History(folder).read_new() if "progress/seconds" in each]
    rate = statistics.harmonic_mean([each["throughput/tokens_per_second"] for each in history[1:]])
    torch.set_num_threads(cores)
    # JoeyNMT's recommended beam.
    translator, answers = denoisemt.load(folder, {"decode.beam": 5}, device="cpu"), []
    took = seconds(lambda: answers.extend(translator.translate(sources, *LANGUAGES)))
    return row("denoisemt", history[-1]["progress/seconds"] / 60, rate, answers, took, references)


def main() -> None:
    as_a_worker()  # the peer inherits this
    parser = arguments(__doc__)
    parser.add_argument("--hsb-de", help="a copy of the files that the hsb-de jobs download")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--python", type=Path, default=Path(".venv-peer/bin/python"))
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(given.cores)
    settings = {"run.root": given.root.resolve()}
    settings |= {"data.root": given.hsb_de} if given.hsb_de else {}
    peer = Peer(given.python, given.root / "joeynmt", settings)
    rows = [theirs(peer), ours(settings, given.cores, *peer.text["test"])]
    show("Upper Sorbian to German", rows)


if __name__ == "__main__":
    main()
