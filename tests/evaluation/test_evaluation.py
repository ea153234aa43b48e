import re
import shutil

import pytest
import torch

import denoisemt
from bare import pair_job, pairs_of, plan_for, records, small_job, trainer_for
from denoisemt import InputError
from denoisemt.data.normalisation import normalise
from denoisemt.data.portable import portable
from denoisemt.evaluation.metrics import length_ratio, normalised_bleu, repetition_rate
from denoisemt.evaluation.results import Results, Sample
from denoisemt.evaluation.tables import samples_text, scores_markdown
from denoisemt.runs.evaluation import evaluate_model
from denoisemt.runs.job import load_job
from denoisemt.runs.record import RunRecord, save_config
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test


@pytest.fixture
def run(trained):
    return trained["aligned"]


@pytest.mark.parametrize(
    ("name", "form", "label"), [("aligned", str, "raw"), ("paper", normalise, "normalised")]
)
def test_rows_are_the_scores_of_what_translate_gives(trained, root, german, name, form, label):
    run = trained[name]
    rows = denoisemt.evaluate(run)
    assert [(row.direction, row.zero_shot) for row in rows] == [
        *((name, False) for name in ("de-en", "en-de", "fr-en", "en-fr")),
        *((name, True) for name in ("de-fr", "fr-de")),
    ]
    references = (root / ".cache/demo/test.en").read_text().splitlines()
    answers = denoisemt.load(run).translate(german, "de", "en")
    expected = denoisemt.score(answers, map(form, references))
    row = rows[0]
    assert (row.sacrebleu, row.ter, row.chrf) == (expected.sacrebleu, expected.ter, expected.chrf)
    assert row.bleu == normalised_bleu(answers, references)
    assert row.signature == f"{expected.signature} refs:{label}"
    assert ("against the raw" in scores_markdown(rows)) == (label == "raw")
    assert "de-fr (zero-shot)" in scores_markdown(rows)
    assert re.match(r"\| Direction +\| +SacreBLEU \| +chrF \| +TER \|", scores_markdown(rows))
    assert ["mean" in scores_markdown(each) for each in (rows, rows[:1], rows[3:])] == [1, 0, 0]


def test_via_scores_the_other_directions_and_spares_the_runs_own_scores(run, root, german):
    job = small_job(root, "via")
    run = shutil.copytree(run, job.folder)
    save_config(job)
    RunRecord({}, {}).save(run)
    denoisemt.evaluate(run)
    before = {path: path.read_bytes() for path in (run / "eval/test").iterdir()}
    assert len(before) == 7
    rows = denoisemt.evaluate(run, via="en")
    assert [(row.direction, row.via) for row in rows] == [("de-fr", "en"), ("fr-de", "en")]
    answers = denoisemt.load(run).translate(german, "de", "fr", via="en")
    french = (root / ".cache/demo/test.fr").read_text(encoding="utf-8").splitlines()
    assert rows[0].bleu == normalised_bleu(answers, french)
    assert "de-fr (via en)" in scores_markdown(rows)
    assert {path: path.read_bytes() for path in (run / "eval/test").iterdir()} == before
    (variant,) = run.glob("eval/test-*")
    assert Results.read(variant).scores == rows
    with pytest.raises(InputError, match="none can go via it"):
        denoisemt.evaluate(run, split="valid", via="en")


def test_length_ratio_and_repetition_rate_count_words():
    lines = ["A a dog dog dog.", "", "Dog"]
    assert repetition_rate(lines) == 3 / 7
    assert length_ratio(lines, ["A dog.", "No", "Dog"]) == 7 / 5
    assert repetition_rate([""]) == length_ratio([""], [""]) == 0


# TER takes minutes on the 5,000 tokens of 560 sentences.
@pytest.mark.parametrize("size", [20, pytest.param(560, marks=pytest.mark.slow)])
def test_a_very_long_held_out_line_is_named_and_scored(run, root, german, tmp_path, caplog, size):
    english = (root / ".cache/demo/test.en").read_text().splitlines()
    sides = [f"{side[0]}\n\n{' '.join((side * 3)[:size])}\n".encode() for side in (german, english)]
    data = pair_job(tmp_path, *sides, valid=sides)["data"]
    rows = denoisemt.evaluate(run, {"data": data}, split="valid")
    named = re.search(r"valid\.de: translated in pieces.*line 3 \((\d+) tokens\)", caplog.text)
    assert 8 * size < int(named[1]) < 13 * size
    assert rows[0].chrf > 30
    assert rows[0].ter < 100

    files = [str(tmp_path / "valid.de"), str(tmp_path / "valid.en")]
    job = small_job(
        root, "long-line", overrides={"data.parallel.0.valid": files, "train.steps": 30}
    )
    trainer_for(job).run()
    assert records(job.folder, "valid/bleu")[0]["valid/de-en/bleu"] > 0


def test_a_missing_set_is_refused(run):
    with pytest.raises(InputError, match="must be valid or test"):
        denoisemt.evaluate(run, split="train")
    with pytest.raises(InputError, match="has valid files"):
        denoisemt.evaluate(run, [f"data.parallel.{i}.valid=null" for i in (0, 1)], split="valid")


def test_samples_cannot_command_a_terminal():
    text = samples_text([Sample("de-en", 1, "a\x1b[2Jb", "c\rd", "e", 0.0)])
    assert "a [2Jb" in text
    assert "c d" in text


def test_many_languages_and_scripts_train_from_one_table(tmp_path):
    phrases = {
        "EN": "dog {}",
        "zh-Hans": "狗{}。",
        "hi": "कुत्ता {}",
        "ar": "كلب {}",
        "pt_BR": "cão {}",
    }
    for name, numbers in {"train": range(10, 22), "test": range(3)}.items():
        rows = [phrases, *([each.format(n) for each in phrases.values()] for n in numbers)]
        text = "".join(",".join(row) + "\n" for row in rows)
        (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
    entries = [
        {"languages": ["en", other], "train": "train.csv", "test": "test.csv"}
        for other in ("zh", "hi", "ar", "pt-br")
    ]
    entries.append({"languages": ["hi", "zh"], "test": "test.csv"})
    settings = {"data.root": tmp_path, "run.root": tmp_path, "train.steps": 2, "method.width": 16}
    job = load_job({"data": {"parallel": entries}}, settings)
    train_and_test(plan_for(job), Peers(torch.device("cpu")))
    scores = {row.direction: row for row in Results.read(job.folder / "eval/test").scores}
    assert len(scores) == 10
    assert [name for name, row in scores.items() if "tok:zh" in row.signature] == ["en-zh", "hi-zh"]
    assert [name for name, row in scores.items() if row.zero_shot] == ["hi-zh", "zh-hi"]
    assert pairs_of(job.prepare(), 1)[0] == ("dog 10", "कुत्ता 10")


def test_a_model_folder_holds_no_absolute_path_and_its_run_still_finds_the_data(tmp_path):
    sides = b"eins zwei\ndrei\n", b"one two\nthree\n"
    settings = {"train.steps": 1, "method.width": 16, "data.drop_overlap": False}
    settings["data.parallel.0.test"] = [
        str(tmp_path / "private" / f"test.{x}") for x in ("de", "en")
    ]
    job = load_job(pair_job(tmp_path / "private", *sides, test=sides), settings)
    trainer_for(job).run()
    save_config(job)
    RunRecord({}, {}).save(job.folder)
    copy = shutil.copytree(job.folder / "model", tmp_path / "copy")
    assert not [path for path in copy.iterdir() if str(tmp_path).encode() in path.read_bytes()]

    rows = denoisemt.evaluate(job.folder)
    assert denoisemt.evaluate(copy, {"data.root": tmp_path / "private"}) == rows
    with pytest.raises(InputError, match=r"test\.de: No such file.*; set data\.root"):
        denoisemt.evaluate(copy)


@pytest.mark.parametrize(
    ("root", "stored"),
    [("home/corpora", "~/corpora"), ("project/text", "text"), ("mnt/text", ".")],
)
def test_the_stored_data_root_is_relative_where_it_can_be(tmp_path, monkeypatch, root, stored):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    job = load_job("multi30k-diffusion", {"data.root": tmp_path / root})
    assert portable(job.data)["root"] == stored


def test_a_tokenized_corpus_is_scored_on_its_tokens_and_ten_lines_are_sampled(run, root, german):
    overrides = {"data.parallel.0.tokenized": True}
    results = evaluate_model(run, "test", overrides, False, None, "cpu")
    assert ["tok:none" in row.signature for row in results.scores] == [True] * 2 + [False] * 4
    answers = denoisemt.load(run).translate(german, "de", "en")
    references = root / ".cache/demo/test.en"
    expected = denoisemt.score(answers, references, tokenize="none").sacrebleu
    assert results.scores[0].sacrebleu == expected != denoisemt.score(answers, references).sacrebleu
    samples = {each.line: each.prediction for each in results.samples if each.direction == "de-en"}
    assert len(samples) == 10
    assert samples == {line: answers[line - 1] for line in samples}
