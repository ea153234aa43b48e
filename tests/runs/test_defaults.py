"""The settings that a plain job leaves open."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from bare import trainer_for
from denoisemt import InputError
from denoisemt.base.settings.fields import flatten
from denoisemt.cluster.resources import Allotment
from denoisemt.data.demo.files import demo_folder
from denoisemt.data.heldout import read_directions
from denoisemt.data.size import TextSize, measure_text
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.defaults import choose
from denoisemt.runs.job import bundled, load_job, with_values
from denoisemt.runs.record import RunRecord, open_record, save_config
from denoisemt.runs.stored import load_model
from denoisemt.sweeps.space import Space
from denoisemt.translation.model_folder import ModelFolder

CPUS, GPUS = Allotment(2, 1, False, 0), Allotment(2, 1, True, 0)
STORED = Path(__file__).parents[1] / "stored/1"


def plain(root, method="autoregressive", **entry):
    files = {split: [f"{split}.de", f"{split}.en"] for split in ("valid", "test")}
    files["train"] = ["train.de-en.de", "train.de-en.en"]
    return {
        "run": {"root": str(root)},
        "cluster": {"workers": 1, "cpus_per_worker": 1, "gpu": False},
        "data": {
            "root": "generated:demo",
            "parallel": [{"languages": ["de", "en"]} | files | entry],
        },
        "method": {"name": method},
    }


def chosen(pairs, allotment=CPUS, method="autoregressive", **given):
    given = {key.replace("__", "."): value for key, value in given.items()}
    job = load_job(plain("runs", method), given)
    return choose(job, given, TextSize(pairs, 2 * pairs, 25.0), allotment)


def size(values):
    return values["method.layers"] * values["method.width"] ** 2


def test_the_network_grows_with_the_time_until_the_corpus_caps_it():
    minutes = (1, 100, 1000, 10_000)
    large = [size(chosen(10**6, train__max_minutes=each)) for each in minutes]
    assert large == sorted(set(large))
    small = [size(chosen(20_000, train__max_minutes=each)) for each in minutes]
    assert small[0] < small[1] == small[3] < large[1]


def test_dropout_follows_the_number_of_epochs():
    rates = [chosen(20_000, train__max_minutes=each)["method.dropout"] for each in (2, 6000)]
    assert rates == [0, 0.3]


def test_gpus_get_a_larger_network_and_batch():
    cpus, gpus = (chosen(60_000, each, train__max_minutes=30) for each in (CPUS, GPUS))
    assert size(gpus) > 4 * size(cpus)
    assert gpus["train.batch_tokens"] >= 8000 > cpus["train.batch_tokens"]


def test_without_a_time_the_number_of_workers_changes_no_choice():
    assert chosen(20_000, replace(CPUS, workers=1)) == chosen(20_000, replace(CPUS, workers=8))


def test_a_job_that_is_too_large_for_this_machine_can_be_prepared(root):
    large = {"cluster.workers": 10_000, "train.batch_size": 10_000}
    assert adapted_job(plain(root), large)[0].train.patience


def test_only_a_job_with_no_budget_stops_by_patience():
    assert chosen(20_000)["train.patience"] == 5
    assert chosen(20_000, train__max_minutes=10)["train.patience"] is None
    assert chosen(20_000, train__steps=10)["train.patience"] is None


@pytest.mark.parametrize("minutes", [None, 10])
def test_an_unsupervised_job_averages_its_weights_alike_with_a_budget_and_without(minutes):
    given = {"train.max_minutes": minutes}
    job = load_job("multi30k-unsupervised", given)
    assert choose(job, given, TextSize(20_000, 40_000, 25.0), CPUS)["train.averaging"] == 0.05


@pytest.mark.parametrize("method", ["autoregressive", "diffusion"])
@pytest.mark.parametrize(
    "given",
    [
        {},
        {"method.width": 24},
        {"method.width": 1000},
        {"method.heads": 128},
        {"train.batch_size": 7, "train.steps": 1},
        {"train.max_minutes": 0.001, "decode.temperature": 1.0},
    ],
)
def test_a_given_setting_stays_and_the_others_fit_it(method, given):
    for pairs in (1, 20_000, 5_000_000):
        values = chosen(pairs, method=method, **given)
        assert values.keys().isdisjoint(given)
        job = with_values(load_job(plain("runs", method), given), values)
        assert (job.train.batch_tokens is None) == ("train.batch_size" in given)


def test_the_text_is_measured_by_shard_and_direction(root):
    lines = (demo_folder(root / ".cache") / "train.de-en.de").read_bytes().count(b"\n")
    whole, half = (
        measure_text(load_job(plain(root, **entry)).data, root / ".cache")
        for entry in ({}, {"shard": "2/2", "one_way": True})
    )
    assert (whole.pairs, whole.examples) == (lines, 2 * lines)
    assert half.pairs == half.examples == lines // 2


def test_a_run_says_what_was_chosen_and_resumes_with_it_on_other_hardware(root, caplog):
    caplog.set_level(logging.INFO, "denoisemt")
    settings = {"run.name": "plain", "train.steps": 2, "train.validation_lines": 2}
    settings |= {"train.precision": "float32"}
    job, choice = adapted_job(plain(root), settings)
    corpus = job.prepare()
    RunRecord(corpus.fingerprints, {}).save(job.folder)
    save_config(job)
    trainer = trainer_for(job)
    trainer.run()
    summary = choice.announce(job, corpus)
    assert summary["parameters"] == sum(p.numel() for p in trainer.method.model.parameters())
    assert summary["expected_epochs"] == round(2 / len(trainer.epoch), 1)
    assert summary["settings"].items() <= flatten(job.tree()).items()
    assert f"train.batch_tokens={job.train.batch_tokens}" in caplog.text

    sampling = load_model(ModelFolder.find(job.folder), ["decode.temperature=0.5"], "cpu").decode
    assert (job.decode.beam, sampling.beam, sampling.temperature) == (4, 1, 0.5)

    more = settings | {"cluster.address": "elsewhere:6379", "cluster.gpu": True}
    resumed, _ = adapted_job(plain(root), more)
    assert replace(resumed, cluster=job.cluster) == job
    new, _ = adapted_job(plain(root), more | {"run.name": "new"})
    assert new.train.batch_tokens > job.train.batch_tokens


def plain_form(stored):
    """Return the least job that names a stored run."""
    data = {key: stored["data"][key] for key in ("root", "parallel", "monolingual")}
    kept = {name: stored[name] for name in ("run", "cluster")}
    return kept | {"data": data, "method": {"name": stored["method"]["name"]}}


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return yaml.safe_load(Path("autoregressive/config.yaml").read_text())


def test_a_plain_job_that_an_earlier_release_started_keeps_its_settings(released):
    then = load_job("autoregressive/config.yaml")
    now, _ = adapted_job(plain_form(released), {"run.root": "."})
    assert now == then
    stored = json.loads(Path("autoregressive/run.json").read_text())
    assert open_record(now, now.prepare().fingerprints).mlflow_runs == stored["mlflow_runs"]


def test_fine_tuning_an_earlier_releases_model_keeps_its_network(released):
    job = {"data": released["data"], "train": {"init_from": "autoregressive"}}
    tuned, _ = adapted_job(job, {"cluster.workers": 1})
    assert tuned.method == load_job("autoregressive/config.yaml").method
    assert tuned.train.patience


def test_a_sweeps_trials_share_one_choice(root, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(plain(root)))
    axes = {"method.name": ["autoregressive", "diffusion"], "train.batch_size": [16, 64]}
    jobs = [each.job for each in Space({"job": str(tmp_path / "job.yaml"), "axes": axes}).listed]
    assert len({replace(job.train, batch_size=1) for job in jobs}) == 1
    assert [job.train.batch_size for job in jobs] == [16, 64] * 2
    assert (jobs[0].train.batch_tokens, jobs[0].train.select_by) == (None, "chrf")
    assert jobs[0].method.copy_source


@pytest.mark.parametrize("name", [name for name in bundled("jobs") if "paper" in name])
def test_the_papers_jobs_are_not_adapted(name, tmp_path):
    job, choice = adapted_job(name, {"run.root": tmp_path})
    assert (job, choice.values) == (load_job(name, {"run.root": tmp_path}), {})


@pytest.mark.parametrize("model", ["autoregressive", "diffusion"])
@pytest.mark.parametrize(("pair", "lines"), [("en-vi", [1553, 1268]), ("hsb-de", [2000, 2000])])
def test_a_bundled_job_reads_the_published_archives(pair, lines, model, real_data, tmp_path):
    data = load_job(f"{pair}-{model}", {"data.root": real_data / "archives"}).data
    sets = [read_directions(data, split, tmp_path)[0] for split in ("valid", "test")]
    assert [(each.name, len(each.sources)) for each in sets] == [(pair, n) for n in lines]


TWO_LANGUAGES = {"data.parallel.2": None, "data.parallel.1": None}
DE_FR = {"data.parallel.2.train": ["test.de", "test.fr"]}


@pytest.mark.parametrize(
    ("given", "key", "expected"),
    [
        ({}, "noise", "deletion"),
        (TWO_LANGUAGES, "noise", "mask"),
        (DE_FR, "noise", "mask"),
        ({"method.length": "predicted"}, "noise", "mask"),
        ({"method.noise": "uniform", "decode.sampler": "posterior"}, "length", "aligned"),
        ({"method.noise": "mask"}, "label_smoothing", 0),
        ({"method.noise": "deletion"}, "label_smoothing", 0.1),
        ({"run.defaults": "fixed"}, "length", "aligned"),
        ({}, "encoder_tags", False),
        ({"method.name": "autoregressive"}, "encoder_tags", False),
        (TWO_LANGUAGES, "encoder_tags", True),
    ],
)
def test_a_job_that_names_no_noise_gets_the_model_that_suits_its_languages(
    root, given, key, expected
):
    job = yaml.safe_load(bundled("jobs")["demo"].read_text())
    del job["method"]["noise"]
    adapted, _ = adapted_job(job, given | {"run.root": root, "run.name": "new"})
    assert getattr(adapted.method, key) == expected


@pytest.mark.parametrize("defaults", ["adaptive", "fixed"])
@pytest.mark.parametrize(
    ("job", "given", "advice"),
    [
        ("demo", ["decode.sampler=confidence"], "method.noise=mask"),
        ("demo", ["method.objective=bound"], "method.noise=mask and method.length=predicted"),
        ("demo", ["method.noise=mask", "method.objective=bound"], "method.length=predicted"),
        ("demo", ["method.noise=mask", "decode.end_penalty=1"], "method.noise=deletion"),
        ("demo", ["method.name=autoregressive", "method.noise=mask"], "method.name=diffusion"),
        ("demo", ["decode.beam=2"], "method.name=autoregressive"),
        ("demo-unsupervised", ["method.residual=true"], "method.model=recurrent"),
        ("demo-unsupervised", ["decode.steps=3"], "method.model=diffusion"),
    ],
)
def test_a_key_of_another_model_is_an_error_that_names_the_choice(job, given, advice, defaults):
    key = given[-1].partition("=")[0]
    with pytest.raises(InputError, match=f"unknown key {key}; .* so set {advice}, or"):
        load_job(job, [*given, f"run.defaults={defaults}"])


@pytest.mark.parametrize(
    ("job", "override", "title", "noise"),
    [
        ("demo", "method.name=autoregressive", "autoregressive", None),
        ("demo", "method.length=predicted", "diffusion", "mask"),
        ("hsb-de-diffusion", "method.noise=deletion", "span diffusion", "deletion"),
    ],
)
def test_an_override_replaces_the_job_files_choice_of_model(job, override, title, noise):
    job = load_job(job, [override])
    assert (job.title, getattr(job.method, "noise", None)) == (title, noise)


@pytest.mark.parametrize("name", ["diffusion", "unsupervised"])
def test_an_earlier_releases_run_keeps_its_model_though_its_job_names_none(released, name):
    job = plain_form(yaml.safe_load(Path(name, "config.yaml").read_text()))
    assert adapted_job(job, {"run.root": "."})[0] == load_job(f"{name}/config.yaml")


def test_a_released_sweep_keeps_the_models_that_its_trials_had(tmp_path):
    run = shutil.copytree(STORED.parent / "3ff943e/spans", tmp_path / "sweep/01-seed1")
    shutil.copy(run / "config.yaml", tmp_path / "sweep/job.yaml")
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(plain(tmp_path, "diffusion")))
    variants = {"spans": {}, "masks": {"method.noise": "mask"}}
    space = Space({"job": str(tmp_path / "job.yaml"), "variants": variants})
    spans, masks = (each.job.method for each in space.listed)
    assert (spans.noise, spans.width, masks.length, masks.width) == (
        "deletion",
        16,
        "predicted",
        16,
    )


def test_a_plain_run_may_keep_its_first_translator_but_a_sweep_compares_networks(root):
    place = {"run.root": root, "run.name": "new"}
    assert adapted_job("demo-unsupervised", place)[0].method.keep_first
    space = Space({"job": "demo-unsupervised", "axes": {"method.word_drop": [0, 0.1]}}, place)
    assert [each.job.method.keep_first for each in space.listed] == [False, False]


@pytest.mark.parametrize("name", ["optimizer", "vocab-size"])
def test_a_bundled_sweep_tunes_the_model_of_a_plain_job(name, root):
    data = yaml.safe_load(bundled("jobs")["demo"].read_text())["data"]
    overrides = {"run.root": root, "data.root": data["root"], "data.parallel": data["parallel"]}
    assert {each.job.method.length for each in Space(name, overrides).listed} == {"aligned"}
