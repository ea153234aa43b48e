"""Only scores that compare are ranked together, or set side by side."""

import json
import shutil
from pathlib import Path

import pytest

import denoisemt
from denoisemt.data.heldout import read_directions, scored
from denoisemt.runs.job import load_job
from denoisemt.sweeps.published import find_published
from denoisemt.sweeps.space import Space
from sweeping import small_space

STORED = Path(__file__).parents[1] / "stored/1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return Path.cwd()


@pytest.mark.parametrize(
    ("select_by", "axis", "metric"),
    [
        ("chrf", "method.layers", "valid/chrf"),
        ("bleu", "method.layers", "valid/bleu"),
        ("loss", "method.layers", "valid/negative_loss"),
        ("loss", "tokenizer.vocab_size", "valid/chrf"),
    ],
)
def test_a_sweep_ranks_by_what_chooses_its_models(tmp_path, select_by, axis, metric):
    values = [1, 2] if axis == "method.layers" else [400, 500]
    source = small_space(axes={axis: values}, settings={"train.select_by": select_by})
    assert Space(source, {"run.root": tmp_path, "run.defaults": "fixed"}).metric == metric


def test_a_stored_sweep_keeps_its_metric(stored):
    source = small_space(seeds=[1], settings={"train.select_by": "chrf", "run.defaults": "fixed"})
    metrics = [
        Space(source, {"run.root": stored, "run.name": name}).metric for name in ("sweep", "new")
    ]
    assert metrics == ["valid/bleu", "valid/chrf"]


def test_each_test_set_has_its_own_column_and_uncased_scores(stored):
    runs = [stored / name for name in ("diffusion", "autoregressive", "diffusion-paper")]
    english, german = (stored / f"text/test.{language}" for language in ("en", "de"))
    denoisemt.evaluate(runs[1])
    assert "test set" not in denoisemt.report(*runs).markdown

    for file in (english, german):
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:5]))
    row, _ = denoisemt.evaluate(runs[0])
    report = denoisemt.report(*runs)
    table = report.markdown.partition("## chrF\n\n")[2].splitlines()
    header, _, first, second = ([cell.strip() for cell in line.split("|")] for line in table[:4])
    own, other = header.index("de-en, test set 1"), header.index("de-en, test set 2")
    assert (first[own], first[other], second[own]) == (f"{row.chrf:.2f}", "", "")

    uncased = denoisemt.score(runs[0] / "eval/test/de-en.txt", english, uncased=True)
    assert (row.uncased_ter, row.uncased_chrf) == (uncased.ter, uncased.chrf)
    assert row.uncased_chrf != row.chrf
    assert f"{row.uncased_chrf:.1f}" in report.markdown.partition("## Uncased chrF")[2]


def test_scores_from_an_earlier_bleu_are_compared_afresh(stored):
    runs = stored / "diffusion", stored / "autoregressive"
    expected, path = denoisemt.compare(*runs), runs[0] / "eval/test/scores.json"
    content = json.loads(path.read_text())
    content["scores"][0] |= {"bleu": 100.0, "sacrebleu": 0.0}
    path.write_text(json.dumps(content))
    assert denoisemt.compare(*runs) == expected


def test_a_figure_stands_only_beside_a_score_on_its_test_text(stored):
    for trial in stored.glob("sweep/0*"):
        denoisemt.evaluate(trial)
    scores = denoisemt.report(stored / "sweep").scores
    (known,) = set(scores[scores.direction == "de-en"].test_set)
    content = json.loads((path := stored / "sweep/sweep.json").read_text())
    figures = {"steps=20": {"uncased_chrf": {"de-en": 34.7, "en-de": 33.5}}}
    paper = {"source": "A paper", "data": "News", "scores": figures, "same_data": [known]}
    content["space"]["published"] = paper
    path.write_text(json.dumps(content))
    # When this sweep was stored, `same_data` named jobs, and hid no figure.
    assert list(denoisemt.report(path.parent).scores.published.dropna()) == [34.7, 33.5]

    del content["has_published_data"]
    path.write_text(json.dumps(content))
    report = denoisemt.report(path.parent)
    assert list(report.scores.published.dropna()) == [34.7]
    assert "In brackets: A paper, on News, with the same test text." in report.markdown


@pytest.mark.parametrize(
    ("table", "stem", "languages"),
    [
        ("scores", "wmt/newstest2014.de-en", ["de", "en"]),
        ("vocab-size", "wmt/newstest2014.fr-en", ["fr", "en"]),
        ("diffusion-steps", "wmt/newstest2019.de-fr", ["de", "fr"]),
        ("unsupervised", "multi30k/test_2016_flickr", ["en", "fr"]),
        ("lambda-ablation", "multi30k/test_2016_flickr", ["en", "de"]),
    ],
)
def test_the_papers_test_sets_have_the_listed_hashes(real_data, tmp_path, table, stem, languages):
    files = [f"{stem}.{each}.gz" for each in languages]
    entry = {"languages": languages, "train": files, "test": files}
    data = load_job({"data": {"root": str(real_data), "parallel": [entry]}}).data
    there, back = scored(read_directions(data, "test", tmp_path), data, "test")
    assert {there.digest(), back.digest()} <= set(find_published(table).same_data)
