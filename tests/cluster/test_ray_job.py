"""`ray job submit`, to one node that does not have this package."""

import json
import re
import subprocess

import pytest
from mlflow import MlflowClient

import commands
import denoisemt
import testbed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with testbed.local_head(tmp_path_factory.mktemp("node")) as head:
        importing = ["python", "-c", "import denoisemt.api"]
        assert subprocess.run(importing, env=head.env, cwd=head.home).returncode
        yield head.jobs, head.home


def test_a_submitted_run_outlasts_its_job_and_has_a_plain_log(node):
    jobs, home = node
    settings = "cluster.workers=1", "train.steps=20"
    log = jobs.run("one", "-m", "denoisemt", *commands.small_train("runs", "run", *settings))
    own = log[log.index("Running entrypoint") : log.index("Open MLflow")]
    assert re.search(r"^100% step 20, loss", own, re.MULTILINE)
    assert "| de-fr (zero-shot) |" in own
    assert "Waiting for nodes" not in own  # it has no autoscaler, so no GPU is waited for
    assert re.search(r"^Chosen for this run: .*method\.decoder_layers=1", own, re.MULTILINE)
    chosen = json.loads((home / "runs/run/run.json").read_text())["chosen"]
    assert f"The model has {chosen['parameters']:,} parameters" in own
    assert not set(own) & set("\x1b\r")
    assert denoisemt.load(home / "runs/run").languages == ("de", "en", "fr")
    (run,) = MlflowClient(f"sqlite:///{home}/runs/mlflow.db").search_runs(["1"])
    assert run.info.status == "FINISHED"


def test_a_mistake_fails_the_job_with_its_message(node):
    log = node[0].run("two", "-m", "denoisemt", "train", "demo", "train.stps=1", succeeds=False)
    assert "exit code 2" in log
    assert "the nearest is train.steps" in log
