"""What earlier releases stored must open in this one. Never write the files in `stored/` again.

A folder there is named after the format version, or after the commit that wrote it.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import denoisemt
from bare import records, trainer_for
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job
from denoisemt.runs.record import open_record
from denoisemt.training import checkpoints

STORED = Path(__file__).parents[1] / "stored"
RUNS = sorted(path.parent.relative_to(STORED).parts for path in STORED.glob("*/*/run.json"))


@pytest.fixture
def stored(version, tmp_path, monkeypatch):
    """All the runs were trained on one text."""
    shutil.copytree(STORED / "1/text", tmp_path / "text")
    monkeypatch.chdir(shutil.copytree(STORED / version, tmp_path, dirs_exist_ok=True))
    return Path.cwd()


@pytest.mark.parametrize(("version", "name"), RUNS)
def test_a_model_translates_as_it_did(stored, name):
    lines, then = (
        path.read_text(encoding="utf-8").splitlines()
        for path in (stored / "text/test.de", stored / name / "eval/test/de-en.txt")
    )
    now = denoisemt.load(stored / name / "model").translate(lines, "de", "en")
    assert len(set(then)) > 5
    assert sum(map(str.__eq__, now, then)) >= 9  # of 10: another processor may round a tie


@pytest.mark.parametrize(("version", "name"), RUNS)
def test_a_checkpoint_is_restored_whole_and_training_goes_on(stored, name):
    config = stored / name / "config.yaml"
    job = load_job(config, {"train.steps": load_job(config).train.steps + 20})
    corpus, (path,) = job.prepare(), checkpoints.listed(job.folder)
    open_record(job, corpus.fingerprints)
    vocabulary = json.loads((job.folder / "model/tokenizer.json").read_bytes())
    assert json.loads(corpus.vocabulary.tokenizer.to_str()) == vocabulary

    trainer = trainer_for(job)
    checkpoints.save(stored / "again", trainer.method, trainer.learners, trainer.progress)
    again = load_file(checkpoints.listed(stored / "again")[0])
    torch.testing.assert_close(again, load_file(path), rtol=0, atol=0)
    trainer.run()
    first, *_, before, after = (each["train/loss"] for each in records(job.folder, "train/loss"))
    assert after < before + (first - before) / 4


@pytest.mark.parametrize(("version", "name"), [each for each in RUNS if each[0] == "3ff943e"])
def test_the_job_that_started_a_run_resumes_it_whatever_the_defaults_are_now(stored, name):
    job, _ = adapted_job(f"{name}.yaml")
    open_record(job, job.prepare().fingerprints)
    assert job == load_job(stored / name / "config.yaml")
    assert trainer_for(job).finished


@pytest.mark.parametrize("version", ["3ff943e"])
def test_a_run_that_averaged_its_weights_still_back_translates_with_the_latest(stored):
    config = stored / "unsupervised/config.yaml"
    config.write_text(config.read_text().replace("averaging: 0.0", "averaging: 0.1"))
    job, _ = adapted_job("unsupervised.yaml")
    assert (job.train.averaging, job.train.average_translates) == (0.1, False)


@pytest.mark.parametrize("version", ["1"])
def test_a_sweep_gives_its_report(stored):
    report = denoisemt.report(stored / "sweep")
    assert list(report.trials.status) == ["finished"] * 2
    assert report.best == "steps=200"
    assert report.scores.p.notna().any()
