"""Against JoeyNMT 2.3 on Multi30k de-en: tokens a second, time to its BLEU, and translating.

    python benchmarks/peer.py ROOT [--data MULTI30K] [--python PEER_PYTHON]

Each has two cores. A trained model that is already in ROOT is used as it is.
"""

import re
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import yaml

import denoisemt
from denoisemt.data.heldout import locate_texts
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.runs.job import load_job
from denoisemt.training.history import History
from denoisemt.translation.precision import PRECISIONS
from measuring import arguments, as_a_worker, places, ratios, seconds, show, side_by_side, spread

HERE = Path(__file__).resolve().parent / "joeynmt"
ROUNDS, MINUTES = 3, 15
DECODE = {"decode.steps": 6}
VOCABULARY = """
import sentencepiece
sentencepiece.SentencePieceTrainer.train(
    input="train.de,train.en", model_prefix="pieces", vocab_size=8192, model_type="bpe",
    character_coverage=1.0, unk_id=0, pad_id=1, bos_id=2, eos_id=3, minloglevel=2)
"""


class Peer:
    def __init__(self, python: Path, folder: Path, settings: dict[str, Any]) -> None:
        self.command, self.folder = [str(python.absolute()), "-m", "joeynmt"], folder
        folder.mkdir(parents=True, exist_ok=True)
        job = load_job(HERE / "ours.yaml", settings)
        for split, name in (("train", "train"), ("valid", "val")):
            (text,) = locate_texts(job.data.parallel[0], split, job.data.root, job.cache)
            for language, lines in zip(text.languages, zip(*text.rows(), strict=True), strict=True):
                (folder / f"{name}.{language}").write_text("\n".join(lines) + "\n", "utf-8")
        if not (folder / "pieces.model").exists():
            subprocess.run([self.command[0], "-c", VOCABULARY], cwd=folder, check=True)
        pieces = (folder / "pieces.vocab").read_text("utf-8")
        (folder / "pieces.txt").write_text(re.sub(r"\t.*", "", pieces), "utf-8")

    def training(self, name: str) -> Iterator[float]:
        """Its own count of tokens a second, as it logs them. Closing this saves the model."""
        config = yaml.safe_load((HERE / "transformer.yaml").read_bytes()) | {"model_dir": name}
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
        command = [*self.command, "train", f"{name}.yaml", "--skip-test"]
        # A background job of a shell ignores the signal that makes JoeyNMT save.
        options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL)}
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, **options) as peer:
            try:
                for line in peer.stderr:
                    if rate := re.search(rb"Tokens per Sec: +(\d+)", line):
                        yield float(rate[1])
                raise RuntimeError(f"JoeyNMT ended; see {self.folder / name}/train.log")
            finally:
                peer.send_signal(signal.SIGINT)
                peer.communicate()

    def tokens_per_second(self) -> float:
        with closing(self.training("brief")) as rates:
            return statistics.harmonic_mean(list(islice(rates, 1, 3)))

    def train(self, minutes: float) -> None:
        """The clock starts after its first steps."""
        if not (self.folder / "model/latest.ckpt").exists():
            with closing(self.training("model")) as rates:
                next(rates)
                end = time.monotonic() + 60 * minutes
                while time.monotonic() < end:
                    next(rates)

    def translate(self) -> float:
        """Seconds of search, by its own clock. The answers are left in `answers`."""
        done = subprocess.run(
            [*self.command, "translate", "model.yaml"],
            input=(self.folder / "val.de").read_bytes(),
            cwd=self.folder,
            capture_output=True,
            check=True,
        )
        self.answers = done.stdout.decode().splitlines()
        return float(re.findall(rb"Generation took ([\d.]+)", done.stderr)[0])


def our_tokens_per_second(settings: dict[str, Any]) -> float:
    """With the peer's dropout and batch."""
    alike = {
        "run.name": "brief",
        "method": {"name": "autoregressive", "width": 128, "layers": 3, "dropout": 0.1},
        "train": {"steps": 200, "batch_size": 64, "precision": "fastest", "validation_lines": 1},
    }
    job = yaml.safe_load((HERE / "ours.yaml").read_bytes())
    folder = denoisemt.train(
        {key: job[key] for key in ("data", "tokenizer")}, settings | alike
    ).folder
    rates = [each.get("throughput/tokens_per_second") for each in History(folder).read_new()]
    shutil.rmtree(folder)
    return statistics.harmonic_mean([each for each in rates[2:] if each])


def row(name: str, theirs: list[float], ours: list[float], form: str) -> dict[str, str]:
    medians = (f"{statistics.median(each):{form}}" for each in (theirs, ours))
    ratio = spread(ratios(ours, theirs)) if len(ours) > 1 else f"{ours[0] / theirs[0]:.2f}"
    return dict(zip(("", "JoeyNMT", "Ours", "Ratio"), (name, *medians, ratio), strict=True))


def training_rows(peer: Peer, settings: dict[str, Any]) -> Iterator[dict[str, str]]:
    ours = partial(our_tokens_per_second, settings)
    rates = side_by_side(peer.tokens_per_second, ours, rounds=ROUNDS)
    yield row("Tokens a second in training; ours autoregressive", *rates, ",.0f")


def translating_rows(peer: Peer, run: Any) -> Iterator[dict[str, str]]:
    torch.set_num_threads(2)
    lines, references = (
        (peer.folder / f"val.{language}").read_text("utf-8").splitlines()
        for language in ("de", "en")
    )
    answers = {}

    def translate(precision: str) -> float:
        translator = denoisemt.load(run, DECODE, device="cpu", precision=precision)
        return seconds(lambda: answers.update({precision: translator.translate(lines, "de", "en")}))

    ways = [partial(translate, each) for each in PRECISIONS]
    times = side_by_side(peer.translate, *ways, rounds=ROUNDS)
    theirs, *ours = ([len(lines) / each for each in readings] for readings in times)
    for precision, speeds in zip(PRECISIONS, ours, strict=True):
        bleu = ([normalised_bleu(each, references)] for each in (peer.answers, answers[precision]))
        yield row(f"Validation BLEU; ours in {precision}", *bleu, ".2f")
        yield row(f"Sentences a second; ours in {precision}", theirs, speeds, ".0f")


def main() -> None:
    as_a_worker()  # the peer inherits this
    parser = arguments(__doc__)
    parser.add_argument("--python", type=Path, default=Path(".venv-peer/bin/python"))
    given = parser.parse_args()
    settings = places(given)
    peer = Peer(given.python, given.root / "joeynmt", settings)
    peer.train(MINUTES)
    run = denoisemt.train(HERE / "ours.yaml", settings)
    spent = max(each.get("progress/seconds", 0) for each in History(run.folder).read_new()) / 60

    show(
        "The peer",
        [
            *training_rows(peer, settings),
            row("Minutes of training; from here on, ours diffusion", [MINUTES], [spent], ".1f"),
            *translating_rows(peer, run.folder),
        ],
    )


if __name__ == "__main__":
    main()
