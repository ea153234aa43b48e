"""Runs that are killed at random moments end as undisturbed ones do. See `make test-cluster`."""

import random
import time

import pytest
from mlflow import MlflowClient

import commands
from bare import small_job
from denoisemt.runs.record import save_config
from denoisemt.training.history import History

pytestmark = pytest.mark.cluster

STEPS = 150
# With a checkpoint at every other step, many kills fall in the middle of a write.
SETTINGS = {
    "method.dropout": 0.1,
    "train.steps": STEPS,
    "train.checkpoint_every": 2,
    "train.validate_every": 10,
    "train.gamma": 0.9,
}
RECIPES = {
    "aligned": {},
    "paper": {},  # has the importance sampler's history
    "autoregressive": {},
    "adversarial": {"method.iteration_steps": 25},  # has a frozen model, and two optimisers
}
VICTIMS = ["worker", "worker", "worker", "driver", "command"]


def victims(kind, command, mark):
    if kind == "command":
        return [command]
    title = "denoisemt.cluster.driver" if kind == "driver" else "ray::RayTrainWorker"
    return commands.titled(title, mark)


def outcome(folder):
    client = MlflowClient(f"sqlite:///{folder.parent}/mlflow.db")
    (run,) = client.search_runs(["1"], f"run_name = '{folder.name}'")
    timed = ("time", "throughput/", "progress/seconds")
    history = [
        {name: value for name, value in record.items() if not name.startswith(timed)}
        for record in History(folder).read_new()
    ]
    for name in {name for record in history for name in record} - {"step"}:
        points = client.get_metric_history(run.info.run_id, name)
        assert sorted((each.step, each.value) for each in points) == [
            (record["step"], record[name]) for record in history if name in record
        ]
    assert run.info.status == "FINISHED"
    model = (folder / "model/model.safetensors").read_bytes()
    return run.data.tags["weights.rank.0"], model, history


@pytest.mark.parametrize("recipe", RECIPES)
def test_five_kills_leave_the_undisturbed_weights_and_history(recipe, root, tmp_path):
    job = small_job(tmp_path, "job", recipe, SETTINGS | RECIPES[recipe])
    save_config(job)
    arguments = "train", job.folder / "config.yaml", f"run.root={root}"
    commands.denoisemt(*arguments, f"run.name=undisturbed-{recipe}")

    rng, mark, folder = random.Random(recipe), str(tmp_path), root / f"killed-{recipe}"
    moments = sorted(rng.sample(range(1, STEPS - 15), len(VICTIMS)))
    launch, history, last_kill = None, History(folder), 0.0
    for step, kind in zip(moments, rng.sample(VICTIMS, len(VICTIMS)), strict=True):
        launch = launch or commands.start(
            *arguments, f"run.name={folder.name}", env=commands.marked(mark)
        )
        while not any(r["step"] >= step and r["time"] > last_kill for r in history.read_new()):
            assert launch.poll() is None, launch.stderr.read().decode()
            time.sleep(0.01)
        victim = rng.choice(victims(kind, launch, mark))
        time.sleep(rng.uniform(0, 0.1))
        victim.kill()
        if kind != "worker":
            launch.communicate(timeout=120)
            commands.wait_until(lambda: not commands.survivors(mark), 60)
            launch = None
        last_kill = time.time() + 1  # ignore what the surviving worker still writes
    launch = launch or commands.start(*arguments, f"run.name={folder.name}")
    errors = launch.communicate(timeout=600)[1].decode()
    assert launch.returncode == 0, errors
    assert outcome(folder) == outcome(root / f"undisturbed-{recipe}")
