"""Reproduce the tables of both papers, and print them as Markdown.

    python jobs/reproduce.py demo|multi30k|wmt [KEY=VALUE ...] > tables.md

The keys override the settings of every job. Run it again to resume.
"""

import argparse
import logging
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from io import BytesIO
from typing import NamedTuple

import pandas

import denoisemt


class Scale(NamedTuple):
    diffusion: str
    unsupervised: tuple[str, ...]  # a job for each pair
    overrides: dict[str, list[str]]  # by the name of a job or a search space


SHORT_TRIALS = ["sweep.seeds=[1]", "cluster.workers=1", "train.steps=200"]
SCALES = {
    "demo": Scale(
        "demo",
        ("demo-unsupervised",),
        {
            "vocab-size": [
                *SHORT_TRIALS,
                "sweep.axes.tokenizer.vocab_size=[512, 1024]",
                "sweep.baseline=vocab_size=1024",
            ],
            "diffusion-steps": [
                *SHORT_TRIALS,
                "sweep.axes.method.timesteps=[20, 80]",
                "sweep.decoding_lines=4",
            ],
            "lambda-ablation": [*SHORT_TRIALS, "method.discriminator_width=32"],
        },
    ),
    "multi30k": Scale(
        "multi30k-diffusion-paper",
        ("multi30k-unsupervised-paper", "multi30k-unsupervised-paper-de"),
        {
            job: ["train.steps=4500"]
            for job in ("multi30k-unsupervised-paper", "multi30k-unsupervised-paper-de")
        },
    ),
    "wmt": Scale("wmt14-diffusion-paper", ("wmt14-unsupervised-paper",), {}),
}


def tables(scale: Scale, overrides: Sequence[str]) -> Iterator[str]:
    def overrides_for(name: str) -> list[str]:
        return [*scale.overrides.get(name, ()), *overrides]

    def sweep_report(space: str, job: str) -> str:
        return denoisemt.sweep(space, [f"job={job}", *overrides_for(space)]).report.markdown

    run = denoisemt.train(scale.diffusion, overrides_for(scale.diffusion))
    scores = pandas.DataFrame(map(asdict, run.scores))
    scores = scores[["direction", "zero_shot", "bleu", "sacrebleu", "ter", "chrf"]]
    yield section(f"{scale.diffusion}: scores (Table I)", scores)
    yield section(
        f"{scale.diffusion}: samples (Table III)", pandas.DataFrame(map(asdict, run.samples))
    )
    yield sweep_report("vocab-size", scale.diffusion)
    yield sweep_report("diffusion-steps", scale.diffusion)

    for job in scale.unsupervised:
        run = denoisemt.train(job, overrides_for(job))
        history = pandas.read_json(BytesIO((run.folder / "metrics.jsonl").read_bytes()), lines=True)
        ends = history[history["valid/iteration"] % 1 == 0]
        columns = r"^valid/(iteration|round_trip|.+/bleu)$"
        yield section(f"{job}: by iteration, on validation text", ends.filter(regex=columns))
        scores = pandas.DataFrame(map(asdict, run.scores))[["direction", "bleu"]]
        yield section(f"{job}: the chosen model, on the test set", scores)
        yield sweep_report("lambda-ablation", job)


def section(title: str, table: pandas.DataFrame) -> str:
    def escape(cell: object) -> object:
        """Escape Markdown, as a sample may hold any text."""
        if not isinstance(cell, str):
            return cell
        return re.sub(r"[\\`*_|<\[&$]", r"\\\g<0>", "".join(filter(str.isprintable, cell)))

    return f"# {title}\n\n{table.map(escape).to_markdown(index=False, floatfmt='.2f')}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scale", choices=SCALES)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    if any(each.startswith(("run.name=", "job=", "sweep.")) for each in arguments.overrides):
        parser.error("run.name, job and sweep.* differ from table to table; leave them out")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("denoisemt").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # from `ray job stop`
    try:
        for table in tables(SCALES[arguments.scale], arguments.overrides):
            print(table, flush=True)
    except (denoisemt.InputError, denoisemt.TrainingError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, denoisemt.InputError) else 1)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
