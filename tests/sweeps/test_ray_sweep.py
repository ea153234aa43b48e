"""One real sweep: Tune and ASHA on two CPUs, recorded on an MLflow server."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from mlflow import MlflowClient

import commands
from bare import records
from browser import serving
from sweeping import small_space

# Two workers take both CPUs, so `good` starts only if the stopped trial has released them.
SPACE = small_space(
    settings={"train.steps": 120, "train.validate_every": 60},
    variants={
        "diverging": {"train.learning_rate": 1e30},
        "fair": {"train.learning_rate": 0.006},
        "poor": {"train.learning_rate": 1e-6, "train.muon_rate": 1e-6, "cluster.workers": 2},
        "blocked": {},
        "good": {"train.learning_rate": 0.02},
    },
    asha={"grace_steps": 60, "reduction_factor": 2},
    max_concurrent=1,
)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, root):
    here, port = tmp_path_factory.mktemp("sweep"), commands.free_port()
    (here / "rates.yaml").write_text(yaml.safe_dump(SPACE, sort_keys=False))
    # Someone's file is where one trial's folder would be.
    (root / "rates").mkdir()
    (root / "rates/sweep.json").write_text("{}")
    (root / "rates/04-blocked-seed1").write_text("mine")
    MlflowClient(f"sqlite:///{here}/mlflow.db").search_experiments()
    with serving(here, port):
        uri = f"http://127.0.0.1:{port}"
        arguments = "sweep", "rates.yaml", f"run.root={root}", f"tracking.uri={uri}"
        output = commands.denoisemt(*arguments, cwd=here, env=commands.marked(str(here)))
        client = MlflowClient(uri)
        runs = client.search_runs([client.get_experiment_by_name("denoisemt").experiment_id])
        yield SimpleNamespace(
            output=output,
            left=commands.survivors(str(here)),
            folder=root / "rates",
            client=client,
            runs={run.data.params.get("sweep.candidate"): run for run in runs},
        )


def test_early_stopping_ends_and_every_worker_is_released(sweep):
    assert re.search(r"\| poor +\| [a-z ]+\| +1 stopped \| +60 \|", sweep.output.stdout)
    assert records(sweep.folder / "03-poor-seed1", "train/loss")[-1]["step"] == 60
    assert not (sweep.folder / "03-poor-seed1/eval").exists()
    assert re.search(r"\| good \(best\) +\| [a-z ]+\| +1 finished \| +120 \|", sweep.output.stdout)
    assert sweep.left == []


def test_tune_gets_each_validation_as_a_result(sweep):
    for name in ("02-fair-seed1", "03-poor-seed1"):
        scores = {r["step"]: r["valid/bleu"] for r in records(sweep.folder / name, "valid/bleu")}
        assert commands.tune_results(sweep.folder, name) == pytest.approx(
            scores, rel=1e-5, abs=1e-5
        )


def test_trials_that_fail_are_marked_and_the_others_finish(sweep):
    assert {name: run.info.status for name, run in sweep.runs.items()} == {
        None: "FINISHED",
        "diverging": "FAILED",
        "fair": "FINISHED",
        "poor": "KILLED",
        "good": "FINISHED",
    }
    assert re.search(r"\| 01-diverging-seed1 \| \w+ is (nan|inf) at step", sweep.output.stdout)
    assert re.search(r"\| 04-blocked-seed1 +\| .* is not a run", sweep.output.stdout)
    assert "Traceback" not in sweep.output.stderr


def test_the_parent_holds_the_report_and_its_children_the_same_metrics(sweep):
    parent, fair, good = (sweep.runs[name] for name in (None, "fair", "good"))
    assert {r.data.tags["mlflow.parentRunId"] for r in (fair, good)} == {parent.info.run_id}
    assert fair.data.metrics.keys() == good.data.metrics.keys() > {"sweep/score", "test/de-en/ter"}
    files = {each.path for each in sweep.client.list_artifacts(parent.info.run_id, "report")}
    assert files > {f"report/{name}" for name in ("report.md", "report.tex", "scores.png")}
    assert parent.data.tags["sweep.best"] == "good"
    assert sweep.output.stdout.count(parent.info.run_id) == 3  # the links
    assert "05-good-seed1: finished (5 of 5 trials have ended)" in sweep.output.stderr


TOGETHER = """
import multiprocessing, pathlib, sys
import mlflow.store.tracking.sqlalchemy_store
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.settings import TrackingSettings
from denoisemt.tracking.tracker import Tracker

root, forking = pathlib.Path(sys.argv[1]), multiprocessing.get_context("fork")
ready = forking.Barrier(8)

def start(name):
    ready.wait()
    store = TrackingSettings(experiment="together").store(root)
    with LogQueue(store.uri) as log_queue:
        Tracker(log_queue, store, [name], name).check()

with forking.Pool(8) as pool:
    pool.map(start, [f"run{n}" for n in range(8)], chunksize=1)
"""


@pytest.mark.slow
def test_eight_runs_start_together_on_a_new_store(tmp_path):
    subprocess.run([sys.executable, "-c", TOGETHER, tmp_path], check=True, timeout=300)
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (experiment,) = client.search_experiments(filter_string="name = 'together'")
    runs = client.search_runs([experiment.experiment_id])
    assert sorted(run.info.run_name for run in runs) == [f"run{n}" for n in range(8)]
