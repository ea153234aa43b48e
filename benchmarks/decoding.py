"""Quality against speed: diffusion by steps and lengths, beside the autoregressive baseline.

    python benchmarks/decoding.py DIFFUSION AUTOREGRESSIVE PAPER SOURCE REFERENCE PLOT

The first three are runs; only the speed of the paper's recipe is taken, so a short run will do.
SOURCE is German and REFERENCE English. Run it on idle cores.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import denoisemt
from denoisemt.data.lines import read_lines
from denoisemt.evaluation.metrics import normalised_bleu

SINGLE_LINES = 40


def measure(run: Path, decode: dict[str, Any], lines: list[str], singles: int) -> Any:
    """The translations, and sentences a second in batches of 1 and of 64."""
    overrides = {f"decode.{key}": value for key, value in decode.items()}
    translator = denoisemt.load(run, overrides, device="cpu")
    translator.translate(lines[:1], "de", "en")  # the first call is slower
    rates = []
    for batch_size, part in ((1, lines[:singles]), (64, lines)):
        began = time.perf_counter()
        answers = translator.translate(part, "de", "en", batch_size=batch_size)
        rates.append(len(part) / (time.perf_counter() - began))
    return answers, rates


def plot(table: pandas.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, column in zip(panels, ("One at a time", "Batched"), strict=True):
        for series, rows in table.groupby("TrainedModel", sort=False):
            (line,) = axes.plot(rows[column], rows["BLEU"], marker="o", label=series)
            for label, x, y in zip(rows["Decoding"], rows[column], rows["BLEU"], strict=True):
                steps = label.removesuffix("s").removesuffix(" step")
                style = {"textcoords": "offset points", "fontsize": 8, "color": line.get_color()}
                axes.annotate(steps, (x, y), (3, 5), **style)
        axes.set(xscale="log", title=column, xlabel="sentences a second")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.12)
        axes.grid(alpha=0.3, which="both")
    panels[0].set_ylabel("BLEU, de-en")
    panels[0].legend(loc="lower left", fontsize=8, title="Numbers are steps", title_fontsize=8)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("diffusion", "autoregressive", "paper", "source", "reference", "plot"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    lines, references = (list(read_lines(x)) for x in (arguments.source, arguments.reference))

    cases = [
        (
            f"diffusion, {name}",
            f"{steps} step{'s' * (steps > 1)}",
            arguments.diffusion,
            {"steps": steps, "lengths": lengths},
        )
        for lengths, name, counts in (
            (1, "1 length", (1, 2, 4, 10)),
            (3, "3 lengths", (2, 4, 10)),
        )
        for steps in counts
    ] + [
        ("autoregressive", name, arguments.autoregressive, {"beam": beam})
        for beam, name in ((1, "greedy"), (4, "beam 4"))
    ]
    rows = []
    for series, name, run, decode in cases:
        answers, rates = measure(run, decode, lines, SINGLE_LINES)
        rows.append([series, name, normalised_bleu(answers, references), *rates])
    table = pandas.DataFrame(
        rows, columns=["Model", "Decoding", "BLEU", "One at a time", "Batched"]
    )
    plot(table, arguments.plot)

    # Its cost is the same for every sentence, as each is padded to one length.
    _, paper = measure(arguments.paper, {"steps": 1000, "temperature": 1.0}, lines[:16], 1)
    for column, rate in zip(("One at a time", "Batched"), paper, strict=True):
        table[f"{column}, over the paper's"] = table[column] / rate
    print(table.to_markdown(index=False, floatfmt=("", "", ".2f", *[".0f"] * 4)))
    print("\nThe paper's recipe, 1,000 steps: {:.2f} and {:.2f} sentences a second".format(*paper))


if __name__ == "__main__":
    main()
