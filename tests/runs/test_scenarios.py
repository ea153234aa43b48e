"""Runs that are stopped, fail, or use a cluster or a server. Each starts Ray at least once."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import torch
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import list_artifacts

import commands
import denoisemt
from bare import SMALL, records
from denoisemt.training import checkpoints
from sweeping import small_space

pytestmark = pytest.mark.slow


def only_run(uri):
    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("denoisemt").experiment_id])
    return run


@contextmanager
def training(root, *more, env=None, **options):
    """Start an endless run, and wait until it has saved a checkpoint."""
    arguments = commands.small_train(
        root, "run", "train.steps=1000000", "train.checkpoint_every=20"
    )
    env = commands.marked(str(root)) | (env or {})
    process = commands.start(*arguments, *more, env=env, **options)
    try:
        commands.wait_until(lambda: checkpoints.listed(root / "run") or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=120)


def test_the_demo_learns_its_languages(tmp_path):
    run = denoisemt.train("demo", {"run.root": tmp_path})
    assert min(row.bleu for row in run.scores) > 80


def test_the_unsupervised_demo_beats_its_first_translator(tmp_path):
    run = denoisemt.train("demo-unsupervised", {"run.root": tmp_path})
    start = records(run.folder, "valid/bleu")[0]["valid/bleu"]
    assert min(row.bleu for row in run.scores) > start + 20


def test_ctrl_c_is_recorded_and_the_run_resumes(tmp_path):
    with training(tmp_path, preexec_fn=commands.FOREGROUND) as process:
        assert len(commands.survivors(str(tmp_path))) > 5
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
        assert b"Traceback" not in process.stderr.read()
    assert commands.survivors(str(tmp_path)) == []
    assert only_run(f"sqlite:///{tmp_path}/mlflow.db").info.status == "KILLED"

    step = checkpoints.latest(tmp_path / "run")[1].step
    last = step // 20 * 20 + 40  # A stop saves at any step, and every twentieth is logged.
    output = commands.denoisemt(*commands.small_train(tmp_path, "run", f"train.steps={last}"))
    assert f"at step {step}" in output.stderr
    assert only_run(f"sqlite:///{tmp_path}/mlflow.db").info.status == "FINISHED"
    steps = [record["step"] for record in records(tmp_path / "run", "train/loss")]
    assert steps == [1, *range(20, last + 1, 20)]


def test_ray_ends_when_the_command_is_killed_outright(tmp_path):
    with training(tmp_path) as process:
        assert len(commands.survivors(str(tmp_path))) > 5
        process.kill()
        commands.wait_until(lambda: not commands.survivors(str(tmp_path)), 60)


def test_ray_and_the_fork_server_end_when_the_driver_is_killed(tmp_path):
    with training(tmp_path) as process:
        (driver,) = commands.titled("denoisemt.cluster.driver", str(tmp_path))
        driver.kill()
        assert process.wait(120) == 1
        commands.wait_until(lambda: not commands.survivors(str(tmp_path)), 60)


def test_a_failure_in_the_workers_is_one_line_and_is_recorded(tmp_path):
    arguments = commands.small_train(tmp_path, "run", "train.learning_rate=1e30")
    output = commands.denoisemt(*arguments, status=1, env=commands.marked(str(tmp_path)))
    assert re.match(r"error: \w+ is (nan|inf) at step \d+;", output.stderr.splitlines()[-1])
    assert "Traceback" not in output.stderr
    run = only_run(f"sqlite:///{tmp_path}/mlflow.db")
    assert (run.info.status, " at step " in run.data.tags["failure"]) == ("FAILED", True)
    assert commands.survivors(str(tmp_path)) == []


def test_workers_that_keep_dying_end_the_run_after_their_restarts(tmp_path):
    def workers():
        return commands.titled("ray::RayTrainWorker", str(tmp_path))

    with training(tmp_path, "cluster.max_restarts=1") as process:
        workers()[0].kill()
        assert any(b"died; restart 1 of 1" in line for line in process.stderr)
        seen = checkpoints.listed(tmp_path / "run")
        commands.wait_until(lambda: checkpoints.listed(tmp_path / "run") != seen)
        workers()[0].kill()
        assert process.wait(120) == 1
        error = process.stderr.read()
        assert b"error: a worker or its node died, and cluster.max_" in error
        assert b"shows the OOM killer, the node ran out of memory" in error  # it too sends SIGKILL
    assert only_run(f"sqlite:///{tmp_path}/mlflow.db").info.status == "FAILED"


def test_a_worker_that_raises_at_step_3_is_named_and_not_restarted(tmp_path):
    raising = "1 / 0 if (trainer.peers.rank, trainer.progress.step) == (1, 2) else step(trainer)"
    arguments = commands.small_train(tmp_path / "runs", "run")
    env = commands.with_step(tmp_path, raising)
    output = commands.denoisemt(*arguments, status=1, env=env).stderr
    assert output.splitlines()[-1].startswith("error: worker 1 failed: ZeroDivisionError: division")
    assert "restart" not in output
    assert only_run(f"sqlite:///{tmp_path}/runs/mlflow.db").info.status == "FAILED"


CLUSTER = """
import sys, ray
ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8,
         log_to_driver=False)
print(ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
"""


def test_a_cluster_gets_its_workers_back_and_stays_up(tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        **commands.LOCAL_RAY,
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=env, **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        options = {"env": env, "preexec_fn": commands.BACKGROUND}
        with training(tmp_path, f"cluster.address={address}", **options) as process:
            process.terminate()
            assert process.wait(120) == 130
        # Two CPUs hold one run only, so this one starts only if the first has freed them.
        arguments = commands.small_train(tmp_path, "next", "train.steps=20")
        output = commands.denoisemt(*arguments, env=env | {"RAY_ADDRESS": address})
        assert f"on {address}" in output.stderr
        assert cluster.poll() is None


def test_a_tracking_server_gets_the_run_and_its_model(tmp_path):
    port = commands.free_port()
    MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_experiments()
    server = commands.start("ui", tmp_path, "--port", port, cwd=tmp_path, stderr=subprocess.DEVNULL)
    try:
        assert server.stdout.readline()
        uri = f"http://127.0.0.1:{port}"
        settings = {"run.root": tmp_path / "runs", "train.steps": 20, "tracking.uri": uri}
        denoisemt.train("demo", SMALL | settings)
        assert only_run(uri).info.status == "FINISHED"
        model = f"{only_run(uri).info.artifact_uri}/model"
        assert len(list_artifacts(model, tracking_uri=uri)) == 8
        assert not (tmp_path / "runs/mlflow.db").exists()
    finally:
        server.terminate()
        server.communicate(timeout=60)


def test_a_sweep_killed_half_way_resumes_and_repeats_no_trial(tmp_path):
    space = small_space(axes={"train.steps": [40, 600]}, settings={"train.checkpoint_every": 40})
    (tmp_path / "half.yaml").write_text(yaml.safe_dump(space))
    arguments = "sweep", tmp_path / "half.yaml", f"run.root={tmp_path}", "sweep.max_concurrent=1"
    first, second = tmp_path / "half/01-steps=40-seed1", tmp_path / "half/02-steps=600-seed1"
    statuses = partial(commands.trial_statuses, tmp_path / "half")
    with commands.start(*arguments, env=commands.marked(str(tmp_path))) as process:
        commands.wait_until(lambda: checkpoints.listed(second) or process.poll() is not None)
        commands.wait_until(lambda: statuses()[1] != "starting" or process.poll() is not None)
        process.kill()
    commands.wait_until(lambda: not commands.survivors(str(tmp_path)), 60)
    assert statuses() == ["finished", "running"]
    before = {path: path.stat().st_mtime_ns for path in first.rglob("*")}
    started = records(second, "train/loss")[0]

    assert commands.denoisemt(*arguments).stdout.count("1 finished") == 2
    assert {path: path.stat().st_mtime_ns for path in first.rglob("*")} == before
    curve = records(second, "train/loss")
    assert (curve[0], [each["step"] for each in curve]) == (started, [1, *range(20, 601, 20)])
    runs = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["1"])
    assert [run.info.status for run in runs] == ["FINISHED"] * 3


def test_tune_gets_every_validation_of_every_trial_without_asha(tmp_path):
    settings = {"train.steps": 4, "train.validate_every": 2}
    space = small_space(axes={"train.learning_rate": [0.01, 0.02]}, settings=settings)
    sweep = denoisemt.sweep(
        space, {"run.root": tmp_path, "run.name": "two", "sweep.max_concurrent": 1}
    )
    first, second = sweep.folder.glob("*-seed1")
    for trial in (first, second):
        scores = {each["step"]: each["valid/bleu"] for each in records(trial, "valid/bleu")}
        assert list(scores) == [2, 4]
        assert commands.tune_results(sweep.folder, trial.name) == pytest.approx(scores, abs=1e-5)


def test_the_demo_sweep_tells_its_candidates_apart(tmp_path):
    report = denoisemt.sweep("demo", {"run.root": tmp_path}).report
    assert list(report.trials.status) == ["finished"] * 4
    assert report.best == "learning_rate=0.012"


def test_reproduce_prints_every_table(tmp_path):
    script = Path(__file__).parents[2] / "jobs/reproduce.py"
    small = ["train.steps=20", "method.width=16", "method.layers=1", "cluster.workers=1"]
    command = [sys.executable, script, "demo", f"run.root={tmp_path}", *small]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.decode()
    assert len(re.findall("^## ", output, re.MULTILINE)) == 6
    assert len(list(tmp_path.glob("*/*/eval/test"))) == 2 + 2 + 7


@pytest.mark.cuda
def test_gpu_workers_learn(tmp_path):
    workers = min(2, torch.cuda.device_count())
    settings = {"run.root": tmp_path, "cluster.gpu": True, "cluster.workers": workers}
    assert denoisemt.train("demo", settings).scores[0].bleu > 80
