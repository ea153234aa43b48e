"""One real sweep: Tune and ASHA on two CPUs, recorded on an MLflow server, seen in a browser."""

import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import commands
from bare import records
from sweeping import small_space

# Two workers take both CPUs, so `good` starts only if the stopped trial has let go of them.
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
    server = commands.start("ui", here, "--port", port, cwd=here, stderr=subprocess.DEVNULL)
    try:
        assert server.stdout.readline()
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
    finally:
        server.terminate()
        server.communicate(timeout=60)


def test_early_stopping_ends_and_every_worker_is_released(sweep):
    assert re.search(r"\| poor +\| +1 stopped \| +60 \|", sweep.output.stdout)
    assert records(sweep.folder / "03-poor-seed1", "train/loss")[-1]["step"] == 60
    assert not (sweep.folder / "03-poor-seed1/eval").exists()
    assert re.search(r"\| good \(best\) +\| +1 finished \| +120 \|", sweep.output.stdout)
    assert sweep.left == []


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_printed_links_show_the_trials_side_by_side(sweep):
    links = dict(re.findall(r"^- (\w+): (http\S+)$", sweep.output.stdout, re.MULTILINE))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 3200, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(links["Table"])
        for index, name in enumerate(("good", "fair")):
            run, row = sweep.runs[name], page.locator(f"[role=row][row-index='{index}']")
            expect(row.get_by_text(run.info.run_name)).to_be_visible(timeout=120_000)
            rate, bleu = (
                float(row.locator(f"[col-id='{column}']").inner_text())
                for column in ("params.`train.learning_rate`", "metrics.`test/bleu`")
            )
            assert rate == SPACE["variants"][name]["train.learning_rate"]
            assert bleu == pytest.approx(run.data.metrics["test/bleu"], abs=0.01)
        page.goto(links["Comparison"])
        row = page.locator("tr", has=page.get_by_text("train.learning_rate", exact=True))
        expect(row.locator("td")).to_have_text(["1e+30", "0.006", "1e-06", "0.02"], timeout=120_000)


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
        Tracker(log_queue, store, root / name, name, {}).check()

with forking.Pool(8) as pool:
    pool.map(start, [f"run{n}" for n in range(8)], chunksize=1)
"""


def test_eight_runs_start_together_on_a_new_store(tmp_path):
    subprocess.run([sys.executable, "-c", TOGETHER, tmp_path], check=True, timeout=300)
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (experiment,) = client.search_experiments(filter_string="name = 'together'")
    runs = client.search_runs([experiment.experiment_id])
    assert sorted(run.info.run_name for run in runs) == [f"run{n}" for n in range(8)]
