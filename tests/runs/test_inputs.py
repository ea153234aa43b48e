"""A run does not depend on its parent or its teacher once it has started."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from bare import pair_job, trainer_for
from denoisemt import InputError
from denoisemt.base.run_folder import BASE_JOB_FILE
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.record import open_record, save_config
from denoisemt.training.worker import state_digest

STORED = Path(__file__).parents[1] / "stored/1"
TEXT = [(STORED / f"text/test.{each}").read_bytes() for each in ("de", "en")]


def load(folder, key, model, **more):
    """Return the job as the command sees it, when it is given again."""
    job = pair_job(folder, *TEXT)
    job["method"] = {"name": "autoregressive", "width": 16, "layers": 1}
    if key == "init_from":
        del job["method"]
    settings = {f"train.{key}": model, "train.steps": 3, "train.checkpoint_every": 1}
    return adapted_job(job, settings | {"cluster.workers": 1} | more)[0]


def launch(job):
    open_record(job, job.prepare().fingerprints).save(job.folder)
    save_config(job)
    return trainer_for(job)


def lose(model, fate):
    shutil.rmtree(model)
    if fate == "retrained":
        shutil.copytree(STORED / "diffusion-paper", model)


@pytest.mark.parametrize("fate", ["gone", "retrained"])
@pytest.mark.parametrize(
    ("key", "within"),
    [("init_from", ""), ("init_from", "checkpoints/step-000000300.safetensors"), ("teacher", "")],
)
def test_a_run_resumes_exactly_without_its_source_or_its_cache(tmp_path, key, within, fate):
    model = shutil.copytree(STORED / "autoregressive", tmp_path / "source")
    whole = launch(load(tmp_path / "a", key, model / within))
    whole.run()
    launch(load(tmp_path / "b", key, model / within)).advance()
    lose(model, fate)
    shutil.rmtree(tmp_path / "b/runs/.cache")
    resumed = launch(load(tmp_path / "b", key, model / within))
    assert resumed.progress.step == 1
    resumed.run()
    assert state_digest(resumed.method) == state_digest(whole.method)
    assert launch(load(tmp_path / "a", key, model / within)).finished


@pytest.mark.parametrize(
    ("key", "fate"), [("init_from", "gone"), ("init_from", "retrained"), ("teacher", "gone")]
)
def test_an_earlier_releases_run_goes_on_though_it_kept_no_copy(tmp_path, key, fate):
    model = shutil.copytree(STORED / "autoregressive", tmp_path / "source")
    first = launch(load(tmp_path, key, model))
    first.run()
    shutil.rmtree(first.folder.path / "inputs")
    lose(model, fate)
    resumed = launch(load(tmp_path, key, model, **{"train.steps": 4}))
    assert state_digest(resumed.method) == state_digest(first.method)
    assert resumed.method.model.token_counts.equal(first.method.model.token_counts)
    resumed.run()


def test_the_parent_may_move_but_another_is_refused(tmp_path):
    launch(load(tmp_path, "init_from", STORED / "diffusion")).advance()
    moved = shutil.copytree(STORED / "diffusion/model", tmp_path / "moved")
    assert launch(load(tmp_path, "init_from", moved)).progress.step == 1
    with pytest.raises(InputError, match=r"the model of train\.init_from has changed"):
        launch(load(tmp_path, "init_from", STORED / "sweep/02-steps=200-seed1"))


def test_a_sweeps_later_trials_start_from_the_same_parent(tmp_path):
    model = shutil.copytree(STORED / "autoregressive", tmp_path / "source")

    def trial(name):
        base = load(tmp_path, "init_from", model)
        save_config(base, BASE_JOB_FILE)
        return launch(replace(base, run=replace(base.run, root=str(base.folder), name=name)))

    first = trial("1")
    start = state_digest(first.method)
    first.advance()
    lose(model, "retrained")
    assert state_digest(trial("2").method) == start
