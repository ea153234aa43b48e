"""`ray job submit`, to one node that does not have this package."""

import re
import subprocess

import pytest
from mlflow import MlflowClient

import commands
import denoisemt
import testbed


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    disk, port = tmp_path_factory.mktemp("node"), commands.free_port()
    testbed.furnish(disk)
    env = testbed.environment(disk) | commands.marked(str(disk))
    env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": "lo"}
    assert subprocess.run(["python", "-c", "import denoisemt.api"], env=env, cwd=disk).returncode
    ports = f"--port={commands.free_port()}", f"--dashboard-port={port}"
    head = subprocess.Popen(testbed.ray_start("--head", *ports), env=env, stdout=subprocess.PIPE)
    try:
        assert any(b"--block" in line for line in head.stdout)
        yield testbed.Jobs(f"http://127.0.0.1:{port}"), disk / "home"
    finally:
        head.terminate()
        head.communicate(timeout=120)
        for process in commands.survivors(str(disk)):
            process.kill()


def test_a_submitted_run_outlasts_its_job_and_has_a_plain_log(node):
    jobs, home = node
    settings = "cluster.workers=1", "train.steps=20"
    log = jobs.run("one", "-m", "denoisemt", *commands.small_train("runs", "run", *settings))
    own = log[log.index("Running entrypoint") : log.index("Open MLflow")]
    assert re.search(r"^100% step 20, loss", own, re.MULTILINE)
    assert "| de-fr (zero-shot) |" in own
    assert not set(own) & set("\x1b\r")
    assert denoisemt.load(home / "runs/run").languages == ("de", "en", "fr")
    (run,) = MlflowClient(f"sqlite:///{home}/runs/mlflow.db").search_runs(["1"])
    assert run.info.status == "FINISHED"


def test_a_mistake_fails_the_job_with_its_message(node):
    log = node[0].run("two", "-m", "denoisemt", "train", "demo", "train.stps=1", succeeds=False)
    assert "exit code 2" in log
    assert "the nearest is train.steps" in log
