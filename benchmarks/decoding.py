"""Quality against speed: diffusion beside the autoregressive baseline, and beside CTranslate2.

    python benchmarks/decoding.py DIFFUSION AUTOREGRESSIVE --from hsb --to de [--plot FILE]

Both are runs with a test set. Run it on idle cores. CTranslate2 is timed if it is installed
(`pip install ctranslate2`), on a transformer of the baseline's size with random weights, which is
made to write as many tokens as the baseline does. So it has a speed, but no score.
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
from denoisemt.base.run_folder import RunFolder
from denoisemt.runs.evaluation import held_out_directions
from denoisemt.runs.job import load_job
from denoisemt.translation.model_folder import ModelFolder, TrainedModel
from measuring import seconds

SINGLE_LINES, BATCH = 40, 64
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("diffusion", type=Path)
    parser.add_argument("autoregressive", type=Path)
    parser.add_argument("--from", dest="source", required=True)
    parser.add_argument("--to", dest="target", required=True)
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, nargs="*", default=[2, 4, 6, 12])
    parser.add_argument("--lengths", type=int, nargs="*", default=[1, 3])
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    run, languages = RunFolder(given.diffusion), {"source": given.source, "target": given.target}
    directions = held_out_directions(run, load_job(run.config).data, "test")
    (test,) = (
        x.first(given.lines) for x in directions if x.name == f"{given.source}-{given.target}"
    )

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
    work = (test.sources[:SINGLE_LINES], 1), (test.sources, BATCH)
    rounds = [
        [
            [len(x) / seconds(partial(each, x, batch_size=n)) for x, n in work]
            for each in cases.values()
        ]
        for _ in range(given.rounds)
    ]
    table = pandas.DataFrame([*cases], columns=["Model", "Decoding"])
    score = partial(denoisemt.score, tokenize="none" if test.tokenized else None)
    table["SacreBLEU"] = [
        score(answers[x], test.references).sacrebleu if x in answers else None for x in cases
    ]
    table[[*SPEEDS]] = np.median(rounds, axis=0)
    table["Over greedy, one at a time"] = table[SPEEDS[0]] / table[SPEEDS[0]][0]
    table["Over beam 4, batched"] = table[SPEEDS[1]] / table[SPEEDS[1]][1]
    print(table.to_markdown(index=False, floatfmt=("", "", ".1f", ".0f", ".0f", ".2f", ".2f")))
    if given.plot:
        plot(table, given.plot)


if __name__ == "__main__":
    main()
