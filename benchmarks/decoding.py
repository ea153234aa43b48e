"""Quality against speed: diffusion beside the autoregressive baseline, and beside CTranslate2.

    python benchmarks/decoding.py DIFFUSION AUTOREGRESSIVE --from hsb --to de [--plot FILE]

Both are runs with a test set. Run it on idle cores. CTranslate2 is timed if it is installed
(`pip install ctranslate2`), on a transformer of the baseline's size with random weights, which is
made to write as many tokens as the baseline does. So it has a speed, but no score.

    python benchmarks/decoding.py DIFFUSION --from hsb --to de --against CHECKOUT

This sets one run's speed and score beside those that another checkout's code gives it. If that
code cannot load the run, `--their-run` names one that it can.
"""

import argparse
import importlib.util
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import denoisemt
from checkout import Checkout, Timed
from denoisemt.base.run_folder import RunFolder
from denoisemt.data.heldout import Direction
from denoisemt.runs.evaluation import held_out_directions
from denoisemt.runs.job import load_job
from denoisemt.translation.model_folder import ModelFolder, TrainedModel
from measuring import ratios, seconds, show, spread

BATCH = 64
TURN = 20  # lines that one checkout translates singly, before the other does
SPEEDS = ("One at a time", "Batched")

Translate = Callable[..., Any]  # It takes lines, and `batch_size`.


def ctranslate2_model(baseline: TrainedModel, target: str) -> Any:
    import ctranslate2
    from ctranslate2.specs import TransformerSpec

    settings, counts = baseline.model.settings, baseline.model.token_counts
    width, random = settings.width, np.random.default_rng(0)
    size = int(counts[baseline.vocabulary.language_index(target)].count_nonzero())

    def linear(spec: Any, outputs: int, inputs: int) -> None:
        spec.weight = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)

    def norm(spec: Any) -> None:
        spec.gamma, spec.beta = np.ones(width, np.float32), np.zeros(width, np.float32)

    model = TransformerSpec.from_config(settings.layers, settings.heads, pre_norm=True)
    for table in (model.encoder.embeddings[0], model.decoder.embeddings, model.decoder.projection):
        linear(table, size, width)
    for stack in (model.encoder, model.decoder):
        norm(stack.layer_norm)
        for layer in stack.layer:
            attentions = [(layer.self_attention, (3, 1))]
            attentions += [(layer.attention, (1, 2, 1))] if stack is model.decoder else []
            for attention, multiples in attentions:
                norm(attention.layer_norm)
                for spec, multiple in zip(attention.linear, multiples, strict=True):
                    linear(spec, multiple * width, width)
            norm(layer.ffn.layer_norm)
            linear(layer.ffn.linear_0, settings.feedforward_ratio * width, width)
            linear(layer.ffn.linear_1, width, settings.feedforward_ratio * width)
    tokens = ["<unk>", "<s>", "</s>", *map(str, range(size - 3))]
    model.register_source_vocabulary(tokens)
    model.register_target_vocabulary(tokens)
    model.validate()
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        return ctranslate2.Translator(folder, intra_threads=torch.get_num_threads())


def ctranslate2_translate(
    model: Any, beam: int, sizes: dict[str, tuple[int, int]], lines: Sequence[str], batch_size: int
) -> None:
    """`sizes` has each line's number of tokens, and its translation's."""
    ordered = sorted(map(sizes.__getitem__, lines))
    for start in range(0, len(ordered), batch_size):
        sources, targets = zip(*ordered[start : start + batch_size], strict=True)
        length = round(statistics.fmean(targets)) + 1
        limits = {"min_decoding_length": length, "max_decoding_length": length}
        model.translate_batch([["1"] * each for each in sources], beam_size=beam, **limits)


def plot(table: pandas.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, column in zip(panels, SPEEDS, strict=True):
        for series, rows in table.dropna().groupby("Model", sort=False):
            (line,) = axes.plot(rows[column], rows["SacreBLEU"], marker="o", label=series)
            style = {"textcoords": "offset points", "fontsize": 8, "color": line.get_color()}
            for label, x, y in zip(rows["Decoding"], rows[column], rows["SacreBLEU"], strict=True):
                axes.annotate(label.removesuffix(" steps"), (x, y), (3, 5), **style)
        for _, row in table[table["SacreBLEU"].isna()].iterrows():
            axes.axvline(row[column], color="grey", linestyle=":")
            place = {"transform": axes.get_xaxis_transform(), "rotation": 90, "ha": "right"}
            axes.text(row[column], 0.03, f"{row['Model']}, {row['Decoding']}", size=8, **place)
        axes.set(xscale="log", title=column, xlabel="sentences a second")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.12)
        axes.grid(alpha=0.3, which="both")
    panels[0].set_ylabel("SacreBLEU")
    panels[0].legend(loc="lower left", fontsize=8, title="Numbers are steps", title_fontsize=8)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(path, metadata={"Date": None})


def sacrebleu(translations: Sequence[str], test: Direction) -> float:
    tokenize = "none" if test.tokenized else None
    return denoisemt.score(translations, test.references, tokenize=tokenize).sacrebleu


def against_checkout(given: argparse.Namespace, test: Direction) -> None:
    sides = {
        "This checkout": Checkout(Path(__file__).parents[1], given.diffusion, given.ours),
        str(given.against): Checkout(
            given.against, given.their_run or given.diffusion, given.theirs
        ),
    }

    def timed(side: Checkout, lines: Sequence[str], batch_size: int) -> Timed:
        languages = {"source": test.source, "target": test.target}
        return side.translate(lines=lines, batch_size=batch_size, **languages)

    def speeds(parts: Sequence[Sequence[str]], batch_size: int) -> list[float]:
        """The sides take turns at each part, so that a slow period affects both."""
        turns = [[timed(side, part, batch_size) for side in sides.values()] for part in parts]
        spent = [[x.cpu_seconds if given.cpu_time else x.seconds for x in turn] for turn in turns]
        return [*sum(map(len, parts)) / np.sum(spent, axis=0)]

    ours, theirs = (timed(side, test.sources, BATCH).translations for side in sides.values())
    scores = sacrebleu(ours, test), sacrebleu(theirs, test)
    columns = {"Code": [*sides, "Ratio"], "SacreBLEU": [f"{x:.2f}" for x in scores] + [""]}
    single = test.sources[: given.single_lines]
    work = ([single[n : n + TURN] for n in range(0, len(single), TURN)], 1), ([test.sources], BATCH)
    for title, each in zip(SPEEDS, work, strict=True):
        own, other = zip(*(speeds(*each) for _ in range(given.rounds)), strict=True)
        columns[title] = [spread(own, ".1f"), spread(other, ".1f"), spread(ratios(own, other))]
    clock = "of CPU time" if given.cpu_time else "on the clock"
    title = f"{test.name}, sentences a second {clock}: the median and range of the rounds"
    show(title, pandas.DataFrame(columns).to_dict("records"))
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    print(f"{same} of {len(ours)} translations are the same.")


def against_baseline(given: argparse.Namespace, test: Direction) -> None:
    languages = {"source": given.source, "target": given.target}

    def loaded(run: Path, **decode: int) -> Translate:
        overrides = {f"decode.{key}": value for key, value in decode.items()}
        return partial(denoisemt.load(run, overrides, device="cpu").translate, **languages)

    beams = {"greedy": 1, "beam 4": 4}
    cases = {("autoregressive", k): loaded(given.autoregressive, beam=v) for k, v in beams.items()}
    for lengths in given.lengths:
        series = f"diffusion, {lengths} candidate{'s' * (lengths > 1)}"
        for steps in given.steps:
            cases[series, f"{steps} steps"] = loaded(given.diffusion, steps=steps, lengths=lengths)
    answers = {name: translate(test.sources) for name, translate in cases.items()}
    if importlib.util.find_spec("ctranslate2"):
        baseline = ModelFolder.find(given.autoregressive).load(torch.device("cpu"))
        sides = map(baseline.vocabulary.encode, (test.sources, answers["autoregressive", "greedy"]))
        sizes = {x: (len(a), len(b)) for x, a, b in zip(test.sources, *sides, strict=True)}
        model = ctranslate2_model(baseline, given.target)
        for name, beam in beams.items():
            cases["CTranslate2", name] = partial(ctranslate2_translate, model, beam, sizes)

    # The cases alternate, so that a change in the machine's speed affects all alike.
    work = (test.sources[: given.single_lines], 1), (test.sources, BATCH)
    rounds = [
        [
            [len(x) / seconds(partial(each, x, batch_size=n)) for x, n in work]
            for each in cases.values()
        ]
        for _ in range(given.rounds)
    ]
    table = pandas.DataFrame([*cases], columns=["Model", "Decoding"])
    table["SacreBLEU"] = [sacrebleu(answers[x], test) if x in answers else None for x in cases]
    table[[*SPEEDS]] = np.median(rounds, axis=0)
    table["Over greedy, one at a time"] = table[SPEEDS[0]] / table[SPEEDS[0]][0]
    table["Over beam 4, batched"] = table[SPEEDS[1]] / table[SPEEDS[1]][1]
    print(table.to_markdown(index=False, floatfmt=("", "", ".1f", ".0f", ".0f", ".2f", ".2f")))
    if given.plot:
        plot(table, given.plot)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("diffusion", type=Path)
    rival = parser.add_mutually_exclusive_group(required=True)
    rival.add_argument("autoregressive", type=Path, nargs="?")
    rival.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--from", dest="source", required=True)
    parser.add_argument("--to", dest="target", required=True)
    parser.add_argument("--set", choices=("valid", "test"), default="test")
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--single-lines", type=int, default=40, help="timed one at a time")
    parser.add_argument("--rounds", type=int, default=3)
    baseline = parser.add_argument_group("beside the baseline")
    baseline.add_argument("--steps", type=int, nargs="*", default=[2, 4, 6, 12])
    baseline.add_argument("--lengths", type=int, nargs="*", default=[1, 3])
    baseline.add_argument("--plot", type=Path)
    checkout = parser.add_argument_group("beside another checkout")
    checkout.add_argument("--their-run", type=Path, help="a run or a model folder")
    for side in ("--ours", "--theirs"):
        checkout.add_argument(side, nargs="+", default=[], metavar="decode.KEY=VALUE")
    checkout.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    given = parser.parse_args()

    run, name = RunFolder(given.diffusion), f"{given.source}-{given.target}"
    sets = {x.name: x for x in held_out_directions(run, load_job(run.config).data, given.set)}
    if name not in sets:
        parser.error(f"the run has no {given.set} set for {name}; it has {', '.join(sets)}")
    (against_checkout if given.against else against_baseline)(given, sets[name].first(given.lines))


if __name__ == "__main__":
    main()
