"""A training pair is kept whole, or dropped and counted. Only the paper's fixed length cuts."""

import shutil
from pathlib import Path

import pytest
import yaml

import denoisemt
from bare import PAPER, first_batch, monolingual_job, pair_job, trainer_for
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job
from denoisemt.runs.record import open_record

STORED = Path(__file__).parents[1] / "stored/1"
WORDS = (5, 10, 150, 200)
TINY = {"method.width": 8, "method.layers": 1, "data.hold_out": 0}


def text(word):
    return "".join(f"{word} " * count + "\n" for count in WORDS).encode()


def long_job(folder):
    job = pair_job(folder, text("ein"), text("a"))
    del job["method"]
    return job


def trained_lengths(job):
    """Return the lengths of the sources and targets that reach the loss, and the drop counts."""
    trainer, seen = trainer_for(job), []
    model = trainer.method.model
    model.encode = lambda batch, encode=model.encode: seen.append(batch) or encode(batch)
    trainer.method(first_batch(trainer))
    lengths = [{*(side != 0).sum(1).tolist()} for side in (seen[0].source, seen[0].target)]
    return lengths, trainer.corpus.counts[0]["reasons"]


@pytest.mark.parametrize("name", ["autoregressive", "diffusion"])
@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"data.max_length": 512}, 4),
        ({"data.max_length": 100_000}, 4),
        ({"method.max_length": 160}, 3),
        ({"method.max_length": 8}, 1),
        ({"data.max_length": 512, "method.max_length": 160}, 3),
    ],
)
def test_a_pair_is_trained_whole_or_dropped_and_counted(tmp_path, name, given, kept):
    job = load_job(long_job(tmp_path), TINY | given | {"method.name": name})
    lengths, reasons = trained_lengths(job)
    assert lengths == [{*WORDS[:kept]}] * 2
    assert reasons.get("too_long", 0) == len(WORDS) - kept


def test_monolingual_lines_follow_the_same_limit(tmp_path):
    job = monolingual_job(tmp_path, text("ein"), text("a"), valid=(b"ein\n", b"one\n"))
    for key, length in (("data.max_length", 512), ("method.max_length", 8)):
        loaded = load_job(job, {key: length})
        assert loaded.data.max_length == loaded.method.max_length == length


@pytest.mark.parametrize(("parent", "kept"), [("autoregressive", 4), ("diffusion", 2)])
def test_fine_tuning_lengthens_a_model_unless_it_has_weights_for_each_length(
    tmp_path, parent, kept
):
    settings = {"train.init_from": STORED / parent, "data.max_length": 512, "data.hold_out": 0}
    lengths, reasons = trained_lengths(load_job(long_job(tmp_path), settings))
    assert lengths == [{*WORDS[:kept]}] * 2
    assert reasons.get("too_long", 0) == len(WORDS) - kept


def test_a_teachers_translation_that_is_too_long_gives_way_to_the_pairs_own(tmp_path):
    # Each German word is one token, but the teacher's English words are spelt out in letters.
    job = pair_job(tmp_path, (STORED / "text/test.de").read_bytes(), b"x\n" * 10)
    settings = {"train.teacher": STORED / "autoregressive", "method.max_length": 15}
    job = load_job(job, TINY | settings | {"data.parallel.0.one_way": True})
    trainer = trainer_for(job)
    batch, vocabulary = first_batch(trainer), trainer.corpus.vocabulary
    sources = [*map(vocabulary.decode, batch.source.tolist())]
    whole = vocabulary.encode(denoisemt.load(job.train.teacher).translate(sources, "de", "en"))
    taught = trainer.method.tasks["distillation"].teacher(batch)
    assert max(map(len, whole)) > 15
    assert [row[row > 0].tolist() for row in taught] == [x * (len(x) <= 15) for x in whole]


def test_the_papers_fixed_length_cuts_and_says_how_much(tmp_path, caplog):
    settings = TINY | PAPER | {"method.max_length": 8, "decode.steps": 2}
    lengths, reasons = trained_lengths(load_job(long_job(tmp_path), settings))
    assert (lengths, reasons) == ([{5, 8}] * 2, {"too_long": 2})
    assert "method.max_length=8 cuts 1 of 2 pairs, and 13.3% of the tokens" in caplog.text


@pytest.mark.parametrize("defaults", ["adaptive", "fixed"])
def test_an_earlier_releases_run_keeps_its_lengths_and_its_balance(tmp_path, monkeypatch, defaults):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    config = Path("autoregressive/config.yaml")
    config.write_text(config.read_text().replace("max_length: 128", "max_length: 512", 1))
    job = yaml.safe_load(config.read_text())
    del job["method"]["max_length"], job["data"]["balance"]
    now, _ = adapted_job(job, {"run.defaults": defaults})
    assert (now.data.max_length, now.method.max_length, now.data.balance) == (512, 128, True)
    open_record(now, now.prepare().fingerprints)
