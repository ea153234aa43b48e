"""A run root's SQLite store: interrupted as it is created, and moved or copied."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from mlflow import MlflowClient

import denoisemt
from denoisemt import InputError
from denoisemt.runs.job import load_job
from denoisemt.tracking.settings import TrackingSettings
from denoisemt.tracking.store import open_experiment

INTERRUPTED = """
import os, pathlib, resource, signal, sys
import mlflow, sqlalchemy
from denoisemt.tracking.settings import TrackingSettings
from denoisemt.tracking.store import open_experiment

root, fault = sys.argv[1:]
if fault == "full disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
else:
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def kill(connection, cursor, statement, *_):
        if "CREATE TABLE experiment_tags" in statement:
            os.kill(os.getpid(), signal.SIGKILL)

open_experiment(TrackingSettings().store(pathlib.Path(root)))
"""


def store_in(root):
    return open_experiment(TrackingSettings().store(root))


def runs_in(root):
    client, experiment = store_in(root)
    return {run.info.run_name: run for run in client.search_runs([experiment])}


def files_in(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_root_is_usable_after_the_creation_of_its_database_was_interrupted(tmp_path, fault):
    command = [sys.executable, "-B", "-c", INTERRUPTED, tmp_path, fault]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert failed.returncode == -9 if fault == "kill" else "disk" in failed.stderr
    client, experiment = store_in(tmp_path)
    client.create_run(experiment, run_name="next")
    assert list(runs_in(tmp_path)) == ["next"]
    assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", ".mlflow.db.lock"}


def test_a_database_that_holds_runs_is_kept_even_if_mlflow_rejects_it(logged, tmp_path):
    database = shutil.copy(logged.root / "mlflow.db", tmp_path)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    before = Path(database).read_bytes()
    with pytest.raises(Exception, match="out-of-date database schema"):
        store_in(tmp_path)
    assert Path(database).read_bytes() == before


@pytest.fixture(params=["moved", "copied"])
def elsewhere(request, logged, tmp_path):
    """The logged root in a new place. The old place must stay as it is."""
    root = shutil.copytree(logged.root, tmp_path / "50%? später")
    if request.param == "copied":
        before = files_in(logged.root)
        yield root
        assert files_in(logged.root) == before
        return
    hidden = logged.root.rename(tmp_path / "hidden")
    yield root
    created_again = logged.root.exists()
    shutil.rmtree(logged.root, ignore_errors=True)
    hidden.rename(logged.root)
    assert not created_again


def test_runs_and_sweeps_go_on_where_the_root_now_lies(logged, elsewhere):
    place = {"run.root": elsewhere}
    run = denoisemt.train(elsewhere / "diffusion/config.yaml", place)
    assert run.mlflow_run_id == logged.run.mlflow_run_id
    assert denoisemt.sweep(logged.space, place).mlflow_run_id == logged.sweep.mlflow_run_id
    shutil.copytree(logged.text.parent / "autoregressive", elsewhere / "autoregressive")
    denoisemt.train(elsewhere / "autoregressive/config.yaml", place | {"data.root": logged.text})

    client, experiment = store_in(elsewhere)
    runs = client.search_runs([experiment])
    assert len(runs) == 7  # prepare, two runs, and a sweep of three
    for each in runs:
        assert each.info.artifact_uri.startswith(f"{elsewhere.as_uri()}/mlartifacts/")
        folder = Path(each.data.tags["folder"])
        assert folder.is_relative_to(elsewhere)
        if "test/bleu" in each.data.metrics:
            (output,) = each.outputs.model_outputs
            place = client.get_logged_model(output.model_id).artifact_location
            weights = Path(unquote(urlsplit(place).path), "model.safetensors")
            assert weights.is_relative_to(elsewhere)
            assert weights.read_bytes() == (folder / "model/model.safetensors").read_bytes()


def test_a_stored_config_resumes_the_run_that_it_lies_in(logged, elsewhere):
    before = {name: run.info.run_id for name, run in runs_in(elsewhere).items()}
    for folder in (elsewhere / "diffusion", *elsewhere.glob("sweep/01-*")):
        run = denoisemt.train(folder / "config.yaml")
        assert (run.folder, run.mlflow_run_id) == (folder, before[folder.name])
    assert runs_in(elsewhere).keys() == before.keys()


def test_a_stored_config_finds_the_origin_and_the_text_that_moved_with_it(logged, tmp_path):
    root = shutil.copytree(logged.root, tmp_path / "runs")
    shutil.copytree(logged.text, root / "text")
    config = shutil.copytree(root / "diffusion", root / "tuned") / "config.yaml"
    settings = yaml.safe_load(config.read_text())
    settings["train"]["init_from"] = str(logged.root / "diffusion")
    settings["data"]["root"] = str(logged.root / "text")
    config.write_text(yaml.safe_dump(settings))
    job = load_job(config)
    assert job.folder == root / "tuned"
    assert (job.train.init_from, job.data.root) == (str(root / "diffusion"), str(root / "text"))
    # Away from its run, the same file is an ordinary job file.
    assert load_job(shutil.copy(config, tmp_path)).folder == logged.root / "diffusion"


def test_a_database_that_moves_without_its_runs_keeps_their_artifacts(logged, tmp_path):
    shutil.copy(logged.root / "mlflow.db", tmp_path)
    run = store_in(tmp_path)[0].get_run(logged.run.mlflow_run_id)
    assert run.info.artifact_uri.startswith(logged.root.as_uri())


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model/config.json", lambda path: path.write_text("{"), "damaged"),
        ("eval/test/de-en.txt", lambda path: path.unlink() or path.symlink_to("x"), "No such file"),
    ],
)
def test_a_bad_local_file_is_named_and_not_blamed_on_mlflow(
    logged, tmp_path, caplog, name, damage, cause
):
    root = shutil.copytree(logged.root, tmp_path / "runs")
    damage(root / "diffusion" / name)
    with pytest.raises(InputError, match=f"diffusion/{name}: .*{cause}"):
        denoisemt.train(root / "diffusion/config.yaml", {"run.root": root})
    assert "MLflow" not in caplog.text
    run = MlflowClient(f"sqlite:///{root}/mlflow.db").get_run(logged.run.mlflow_run_id)
    assert run.info.status == "FAILED"
    assert name in run.data.tags["failure"]


def test_a_trial_that_a_kill_left_running_is_ended_when_the_sweep_resumes(logged, tmp_path):
    root = shutil.copytree(logged.root, tmp_path / "runs")
    (trial,) = (run for name, run in runs_in(root).items() if name.startswith("01-"))
    store_in(root)[0].update_run(trial.info.run_id, "RUNNING")
    denoisemt.sweep(logged.space, {"run.root": root})
    assert {run.info.status for run in runs_in(root).values()} == {"FINISHED"}
