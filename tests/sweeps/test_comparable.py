"""Only scores that compare are ranked together, or set side by side."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import denoisemt
from denoisemt.sweeps.resuming import open_trial_store
from denoisemt.sweeps.space import Space
from sweeping import open_sweep, small_space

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
    lines = len(english.read_text().splitlines())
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
    assert report.scores.groupby("run", sort=False).lines.max().tolist() == [5, lines, lines]

    uncased = denoisemt.score(runs[0] / "eval/test/de-en.txt", english, uncased=True)
    assert (row.uncased_ter, row.uncased_chrf) == (uncased.ter, uncased.chrf)
    assert row.uncased_chrf != row.chrf
    assert f"{row.uncased_chrf:.2f}" in report.markdown.partition("## Uncased chrF")[2]


def test_scores_from_an_earlier_bleu_are_compared_afresh(stored):
    runs = stored / "diffusion", stored / "autoregressive"
    expected, path = denoisemt.compare(*runs), runs[0] / "eval/test/scores.json"
    content = json.loads(path.read_text())
    content["scores"][0] |= {"bleu": 100.0, "sacrebleu": 0.0}
    path.write_text(json.dumps(content))
    assert denoisemt.compare(*runs) == expected


def has_same_data(tmp_path, same_data, root, suffix=""):
    files = {split: [f"{split}.{x}{suffix}" for x in ("de", "en")] for split in ("train", "test")}
    data = {"data.root": str(root), "data.parallel": [{"languages": ["de", "en"], **files}]}
    published = {"source": "A paper", "data": "News", "scores": {}, "same_data": same_data}
    source = small_space(seeds=[1], published=published, settings=data)
    return open_sweep(source, {"run.root": tmp_path / "runs"})[1].has_published_data


def test_the_same_data_is_decided_by_the_hash_of_its_text(stored, tmp_path, caplog):
    caplog.set_level("INFO", "denoisemt")
    text = stored / "text"
    assert not has_same_data(tmp_path, ["unknown"], text)
    digest = caplog.text.partition("training and test text is ")[2].split()[0]
    for file in [*text.iterdir()]:
        content = file.read_bytes()
        Path(f"{file}.gz").write_bytes(gzip.compress(content.replace(b"\n", b"\r\n")))
        if file.stem == "train":
            file.write_bytes(content.partition(b"\n")[2])
    assert has_same_data(tmp_path, [digest], text, ".gz")
    assert not has_same_data(tmp_path, [digest], text)


def test_a_small_local_copy_is_not_the_papers_data(stored, tmp_path):
    for name in ("train", "val", "test_2016_flickr"):
        for code in ("de", "en"):
            lines = (stored / f"text/{'train' if name == 'train' else 'test'}.{code}").read_bytes()
            (tmp_path / f"{name}.{code}.gz").write_bytes(gzip.compress(lines))
    overrides = {"job": "multi30k-unsupervised-paper-de", "data.root": str(tmp_path)}
    space = Space("lambda-ablation", overrides | {"run.root": tmp_path / "runs"})
    assert not open_trial_store(space, {}).has_published_data


def test_the_papers_multi30k_has_the_listed_hash(real_data, tmp_path):
    overrides = {"data.root": str(real_data / "multi30k"), "run.root": tmp_path}
    assert open_trial_store(Space("lambda-ablation", overrides), {}).has_published_data
