"""One run on a private Ray, seen from the driver: what Train is told."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bare import records, small_job
from denoisemt.base.storage.locations import locate
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.requests import TrialRequest
from denoisemt.training import checkpoints
from sweeping import ONE_PAIR

pytestmark = pytest.mark.slow

# With a checkpoint at every step, reports come much faster than Train takes them.
SETTINGS = {"train.steps": 30, "train.checkpoint_every": 1, "decode.lengths": 1}
SECRET = "hunter2"
DRIVER = """
import contextlib, json, pathlib, pickle, re, sys
import psutil
from denoisemt.cluster.connection import connect

request, placement = pickle.load(sys.stdin.buffer)
with contextlib.ExitStack() as cleanup:
    allotment, scratch = connect(placement, None, cleanup)
    import ray
    from denoisemt.cluster.monitor import Monitor
    from denoisemt.cluster.workers import fit

    session, seen = psutil.Process().pid, scratch / "seen.json"

    def look_around(step, metrics):
        parents = {}
        for process in psutil.Process(session).children(recursive=True):
            if title := re.match(r"ray::\\w+", " ".join(process.cmdline())):
                parents[title[0]] = process.parent().cmdline()[-1]
        files = [each.path for each in psutil.Process().memory_maps()]
        seen.write_text(json.dumps({"parents": parents, "mapped": files}))
        return True

    monitor = ray.remote(num_cpus=0)(Monitor).remote()
    result = fit(request, allotment, scratch, monitor, look_around)
    texts = [path.read_bytes() for path in scratch.rglob("*") if path.is_file()]
    found = json.loads(seen.read_text()) | {
        "metrics": result.metrics,
        "pointers": [each.get_metadata() for each, _ in result.best_checkpoints],
        "latest": result.checkpoint.get_metadata(),
        "copies": [str(path) for path in scratch.rglob("*.safetensors")],
        "logs": b"".join(texts).decode(errors="replace"),
    }
    pathlib.Path(sys.argv[1]).write_text(json.dumps(found))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    here = tmp_path_factory.mktemp("private")
    settings = ONE_PAIR | SETTINGS | {"cluster.workers": 2, "train.validate_every": 15}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(here / "home"))
        patch.delenv("XDG_CACHE_HOME", raising=False)
        job = small_job(f"local://{here}/runs", "remote", overrides=settings)
        plan = job.plan(job.prepare().folder)
        data = replace(plan.data, root=f"s3://researcher:{SECRET}@bucket/text")  # is never read
        request = TrialRequest(replace(plan, data=data), 2, [])
        driver = subprocess.run(
            [sys.executable, "-c", DRIVER, here / "found.json"],
            input=pickle.dumps((request, Placement.of(job.cluster))),
            start_new_session=True,
            stderr=subprocess.STDOUT,
            stdout=subprocess.PIPE,
            timeout=900,
        )
    assert driver.returncode == 0, driver.stdout.decode()
    assert SECRET.encode() in pickle.dumps(request)
    found = json.loads((here / "found.json").read_text())
    folder = here / "runs/remote"
    return SimpleNamespace(**found, output=driver.stdout.decode(), folder=folder, here=here)


def test_trains_result_has_the_last_validation_and_points_to_its_checkpoint(run):
    validation = records(run.folder, "valid/bleu")[-1]
    assert (run.metrics["step"], run.metrics["valid/bleu"]) == (30, validation["valid/bleu"])
    assert run.metrics["train/loss"] == records(run.folder, "train/loss")[-1]["train/loss"]
    assert run.pointers == [run.latest]
    newest, _ = checkpoints.listed(run.folder)  # Ray has deleted neither
    assert locate(run.latest["uri"]).read_bytes() == newest.read_bytes()
    assert run.copies == []


def test_rays_logs_name_the_checkpoints_and_hold_no_credentials(run):
    assert run.latest["uri"] in run.logs
    assert SECRET not in run.logs + run.output


def test_workers_read_the_corpus_from_the_cache_in_the_users_home(run):
    assert any(path.startswith(f"{run.here}/home/.cache/denoisemt/") for path in run.mapped)
    assert [path.name for path in (run.here / "home").iterdir()] == [".cache"]


def test_trains_processes_are_forked(run):
    parents = {run.parents[title] for title in ("ray::TrainController", "ray::RayTrainWorker")}
    assert parents == {"denoisemt.cluster.fork_server"}
