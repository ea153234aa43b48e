import re
import runpy
from pathlib import Path

import pytest

from denoisemt import InputError
from denoisemt.runs.job import bundled, load_job
from denoisemt.runs.record import save_config

LEAST = """\
data:
  parallel:
    - {languages: [no, EN], train: [a.no, a.en]}
method: {name: diffusion}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.yaml").write_text(LEAST)
    return tmp_path / "mine.yaml"


def test_data_and_a_method_make_a_whole_job(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    job = load_job("mine.yaml")
    assert job.data.languages == ["en", "no"]
    assert (job.folder, job.data.root) == (path.parent / "runs/mine", str(path.parent))
    assert (job.method.noise, job.decode.sampler) == ("mask", "confidence")


def test_overrides_beat_the_file_which_beats_the_defaults(path):
    path.write_text(LEAST + "train: {steps: 5, batch_size: 8, max_minutes: 3}\n")
    arguments = [
        "train.steps=7",
        "train.learning_rate=5e-4",
        "train.max_minutes=null",
        "run.name=007",
    ]
    job = load_job(path, arguments)
    assert (job.train.steps, job.train.batch_size, job.train.accumulation) == (7, 8, 1)
    assert (job.train.learning_rate, job.train.max_minutes, job.run.name) == (5e-4, None, "007")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("train:\n  stpes: 5\n", "line 6: unknown key train.stpes; the nearest is train.steps"),
        ("train:\n  width: 64\n", "line 6: unknown key train.width; the nearest is method.width"),
        ("trian: {}\n", "line 5: unknown key trian; the nearest is train"),
        ("train:\n  steps: many\n", "line 6: train.steps: Input should be a valid integer"),
        ("train:\n  steps: 1\n  steps: 2\n", "line 7: train.steps is given twice"),
        ("train:\n\tsteps: 1\n", "line 6: not valid YAML"),
        ("train: &a {steps: *a}\n", "line 5: nested more than 10 deep"),
    ],
)
def test_a_mistake_in_a_file_is_named_with_its_line(path, more, message):
    path.write_text(LEAST + more)
    with pytest.raises(InputError, match=re.escape(f"{path}, {message}")):
        load_job(path)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.steps", "expected key=value"),
        ("train.steps=0", "greater than or equal to 1"),
        ("train.learning_rate=nan", "finite number"),
        ("train={batch_size: 1, accumulation: 2}", "at least cluster.workers (1) times"),
        ("method.name=other", "must be one of autoregressive, diffusion"),
        ("method.width=66", "must divide by 4"),
        ("method={noise: mask, timesteps: 5}", "exceeds method.timesteps"),
        ("method.noise=other", "there is no multinomial noise 'other'"),
        ("method={noise: deletion, length: fixed}", "method.length; it belongs to another model"),
        ("method={noise: mask, length: fixed, decoder_layers: 1}", "set method.length=aligned"),
        ("method.decoder_layers=4", "to leave an encoder"),
        ("method={noise: mask, length: fixed, auxiliary_weight: 1}", "objective=bound only"),
        ("data.parallel.0.train=[a, b, c]", "0.train: list should have at most 2 items"),
        ("data.parallel.0.train=[a]", "0.train.1: is required: the list needs one for each"),
        ("data.parallel.0.train={hub: a, file: b}", "0.train: needs exactly one of file, hub and"),
        ("data.parallel.0.train={file: a, config: b}", "config does not go with file"),
        ("data.parallel.0.train={fiel: a}", "the nearest is data.parallel.N.train.file"),
        ("data.parallel.0.train={file: a, format: xls}", "0.train.format: Input should be 'tsv'"),
        ("data.parallel.0.train={file: a, columns: [1]}", "one column for each language"),
        ("data.parallel.0.train={sacrebleu: wmt19}", "can only be the valid or test"),
        ("data.parallel.0.weight=0", "0.weight: Input should be greater than 0"),
        ("run.name=../up", "no slash"),
        ("data.parallel.3.train=[a, b]", "does not exist"),
        ("data.parallel.2.languages=[de, it]", "it is in no corpus that has train files"),
    ],
)
def test_settings_that_make_no_sense_are_refused(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_job("demo", [override])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.parallel.0.train=[a, b]", "never sees a parallel pair"),
        ("data.monolingual.1.language=EN", "in two languages or more, not 1"),
        ("data.monolingual.0.shard=3/2", "shard must be like 1/2"),
        ("data.monolingual.0.shard=0.5", "shard must be like 1/2"),
        ("data.monolingual.0.vectors=en.vec", "for each language, or none"),
        ("data.monolingual.0.shards=1/2", "the nearest is data.monolingual.N.shard"),
        ("method={lambda_auto: 0, lambda_cd: 0}", "nothing trains the decoder"),
        ("method.model=lstm", "no model 'lstm', only autoregressive, diffusion, recurrent"),
        ("decode={beam: 2, temperature: 1}", "needs beam=1"),
    ],
)
def test_unsupervised_settings_that_make_no_sense_are_refused(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_job("demo-unsupervised", [override])


def test_a_file_that_is_or_would_grow_too_large_is_refused(path):
    path.write_text(LEAST + "#" * 100_000)
    with pytest.raises(InputError, match="may hold at most 100,000 bytes"):
        load_job(path)
    doubling = [f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 30}]" for n in range(8)]
    path.write_text("\n".join(["k0: &k0 x", *doubling]))
    with pytest.raises(InputError, match="more than 20,000 values"):
        load_job(path)


def test_a_file_saved_on_windows_is_the_same_job(path):
    clean = load_job(path)
    path.write_bytes(b"\xef\xbb\xbf" + LEAST.replace("\n", "\r\n").encode())
    assert load_job(path) == clean


@pytest.mark.parametrize("name", bundled("jobs"))
def test_a_runs_config_is_the_job_again(name, tmp_path):
    job = load_job(name, {"run.root": tmp_path})
    save_config(job)
    assert load_job(job.folder / "config.yaml") == job


def test_null_removes_an_entry_of_a_list():
    entries = load_job("demo", ["data.parallel.2=null"]).data.parallel
    assert entries == load_job("demo").data.parallel[:2]


def test_credentials_are_not_stored():
    job = load_job("demo", ["tracking.uri=postgresql://me:secret@db/mlflow"])
    assert job.tree()["tracking"]["uri"] == "postgresql://db/mlflow"


def test_the_manual_lists_every_setting_as_it_is():
    docs = Path(__file__).parents[2] / "docs"
    page = runpy.run_path(docs / "settings.py")["page"]()
    assert (docs / "settings.md").read_text(encoding="utf-8") == page, "run `make settings`"
