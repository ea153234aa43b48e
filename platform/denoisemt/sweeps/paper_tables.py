"""The papers' tables, with our scores beside theirs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import pandas
import torch

from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.locations import Location, local_cache
from denoisemt.evaluation.formats import Table
from denoisemt.evaluation.results import UNCASED, Results
from denoisemt.evaluation.tables import MEAN, NORMALISED, TITLES, first_samples, score_table
from denoisemt.runs.evaluation import cached_corpora
from denoisemt.runs.job import cache_folder
from denoisemt.sweeps.published import Published
from denoisemt.sweeps.scores import Scored, over_seeds, read_scores, training_time
from denoisemt.sweeps.tables import span
from denoisemt.translation.model_folder import ModelFolder


class Layout(NamedTuple):
    """The arguments of `score_table`, and the metrics that the table shows."""

    title: str
    metrics: Sequence[str]
    rows: Mapping[str, str]
    column: str
    rivals: Sequence[str] = ("label", "model")


_BY_DIRECTION = {"label": "Direction", "model": "Model"}
_BY_VARIANT = {"candidate": "Variant", "model": "Model"}
LAYOUTS = {
    "scores": Layout(
        "Test scores (Table I)", [*UNCASED, "bleu", "sacrebleu"], _BY_DIRECTION, "title", ["label"]
    ),
    "vocab-size": Layout(
        "SacreBLEU by vocabulary size (Table II)", UNCASED[:1], _BY_DIRECTION, "candidate"
    ),
    "diffusion-steps": Layout(
        "SacreBLEU by the number of diffusion steps", UNCASED[:1], _BY_DIRECTION, "candidate"
    ),
    "unsupervised": Layout(
        "BLEU without parallel text", ["bleu"], {"model": "Model"}, "label", ["label"]
    ),
    "lambda-ablation": Layout(
        "BLEU of the unsupervised method's ablations", ["bleu"], _BY_VARIANT, "label"
    ),
}
_HEADINGS = {name: TITLES[name.removeprefix("uncased_")] for name in (*UNCASED, "bleu")}
_HEADINGS["sacrebleu"] = "Cased SacreBLEU"


def paper_table(
    layout: Layout, paper: Published, runs: Mapping[str, Sequence[Scored]], remark: str
) -> tuple[Table, pandas.DataFrame]:
    """Return the table and its scores. `runs` are ours, by the name of their job or sweep."""
    ours = over_seeds(read_scores([run._replace(decodings=()) for x in runs.values() for run in x]))
    ours = ours[(ours.direction != MEAN) & ours.metric.isin(layout.metrics)]
    ours = ours[(ours.metric != "sacrebleu") | ours.signature.str.contains("refs:raw")]
    ours = ours.sort_values(
        "metric", key=lambda names: names.map(layout.metrics.index), kind="stable"
    )
    # A paper's figure shares a label with ours only if the test text is the same.
    labels = {x.direction: x.label for x in ours.itertuples() if x.test_set in paper.same_data}
    theirs = pandas.DataFrame(
        [
            (candidate, metric, way, labels.get(way, f"{way}, the paper's test set"), value)
            for candidate, figures in paper.scores.items()
            for metric, by_direction in figures.items()
            for way, value in by_direction.items()
            if metric in layout.metrics and way in set(ours.direction)
        ],
        columns=["candidate", "metric", "direction", "label", "value"],
    )
    scores = pandas.concat([ours.assign(by="Ours"), theirs.assign(by="Paper")], ignore_index=True)
    shown = "candidate" in (*layout.rows, layout.column)
    scores["model"] = scores.by if shown else scores.by + ", " + scores.candidate
    scores["title"] = scores.metric.map(_HEADINGS)

    same = set(labels) == set(ours.direction)
    notes = [
        "The test text is the same." if same else "Scores on different test text do not compare.",
        NORMALISED.replace(".", ", except for the cased score.")
        if "sacrebleu" in set(ours.metric)
        else NORMALISED,
        "Ours are from one seed."
        if ours.seeds.max() == 1
        else f"± is the standard deviation over {span(ours.seeds, 'd')} seeds.",
        f"Paper: {paper.source}, on {paper.data}.",
        *(_describe(job, [run.folder for run in own]) for job, own in runs.items()),
        remark,
    ]
    table = score_table(layout.title, scores, layout.rows, layout.column, layout.rivals)
    columns = ["by", "candidate", "direction", "metric", "value", "sd", "seeds", "test_set"]
    return table._replace(note=" ".join(notes).strip()), scores[columns]


def samples_table(job: str, run: Location) -> tuple[Table, pandas.DataFrame]:
    results = Results.read(RunFolder(run).evaluation())
    samples = first_samples(results.samples if results else [])
    rows = [
        {"Direction": each.direction, "Input": each.input, "Reference": each.reference}
        | {"Prediction": each.prediction, "BLEU": f"{each.sentence_bleu:.1f}"}
        for each in samples
    ]
    note = f"A random test line in each direction, and its sentence BLEU. {_describe(job, [run])}"
    table = Table("Sample translations (Table III)", rows, note, 4)
    return table, pandas.DataFrame(map(asdict, samples))


def _describe(job: str, runs: Sequence[Location]) -> str:
    """Say how large the runs' models were, and how long and on how much text they trained."""
    sizes = pandas.DataFrame(_size(run) | training_time(run) for run in runs)
    text = " and ".join(_training_text(RunFolder(runs[0]))) or "the text in its config.yaml"
    return (
        f"Ours, {job}: {span(sizes.encoder, 'd')} + {span(sizes.decoder, 'd')} layers of width "
        f"{span(sizes.width, 'd')} ({span(sizes.weights / 1e6, '.2g')} million parameters), "
        f"trained for {span(sizes.steps, ',')} steps in {span(sizes.minutes, '.0f')} min on {text}."
    )


def _size(run: Location) -> dict[str, float]:
    trained = ModelFolder.find(run).load(torch.device("cpu"))
    method, weights = trained.config.method, sum(x.numel() for x in trained.model.parameters())
    layers = method.get("layers", 0)  # A plug-in's model may have none.
    decoder = method.get("decoder_layers") or layers
    stacks = {"encoder": 2 * layers - decoder, "decoder": decoder}
    return stacks | {"width": method["width"], "weights": weights}


def _training_text(run: RunFolder) -> Iterator[str]:
    """Yield the size of each training corpus before cleaning, if the cache still has it."""
    corpus = next(cached_corpora(run, local_cache(cache_folder(run.path.parent))), None)
    for count in corpus.counts if corpus else ():
        if count["split"] == "train":
            unit = "pairs" if count["languages"][1:] else "lines"
            yield f"{count['kept'] + count['dropped']:,} {'-'.join(count['languages'])} {unit}"
