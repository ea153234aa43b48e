"""A run that is stopped at any moment saves its last step, and ends as an undisturbed one does."""

import re
import signal
import subprocess
from contextlib import suppress
from functools import partial

import psutil
import pytest
import yaml

import commands
import testbed
from bare import SMALL, records
from denoisemt.training import checkpoints
from sweeping import ONE_PAIR, small_space

pytestmark = pytest.mark.slow

STEPS = 120
SETTINGS = SMALL | ONE_PAIR | {"train.steps": STEPS, "train.validate_every": 60}
SETTINGS |= {"cluster.workers": 2, "cluster.cpus_per_worker": 1}
# Rank zero notes each step that it starts, and is slow enough for a signal to find it training.
COUNTING = """
import time
from denoisemt.training.loop import Trainer

step = getattr(Trainer.step, "original", Trainer.step)

def noted(trainer):
    if trainer.peers.is_rank_zero:
        with (trainer.plan.folder / "steps.txt").open("a") as file:
            print(trainer.progress.step + 1, file=file)
    time.sleep(0.05)
    step(trainer)

noted.original, Trainer.step = step, noted
"""


def write_job(folder):
    (folder / "counting.py").write_text(COUNTING)
    settings = SETTINGS | {"run.plugins": str(folder / "counting.py"), "run.root": str(folder)}
    return ["train", "demo", *(f"{k}={'null' if v is None else v}" for k, v in settings.items())]


def started(run):
    return (
        [*map(int, (run / "steps.txt").read_text().split())] if (run / "steps.txt").exists() else []
    )


def reach(run, step, process):
    commands.wait_until(lambda: step in started(run) or process.poll() is not None)


def outcome(run):
    curve = [(each["step"], each["train/loss"]) for each in records(run, "train/loss")]
    return (run / "model/model.safetensors").read_bytes(), curve


def assert_nothing_was_lost(run):
    assert checkpoints.latest(run)[1].step >= started(run)[-1] - 1
    assert started(run)[-1] < STEPS


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stops")
    arguments = write_job(folder)
    commands.denoisemt(*arguments, "run.name=undisturbed")
    return folder, arguments


def test_ctrl_c_and_sigterm_to_every_process(job):
    folder, arguments = job
    run, options = folder / "signalled", {"preexec_fn": commands.FOREGROUND}
    arguments = [*arguments, "run.name=signalled"]
    for step, number in ((13, signal.SIGINT), (60, signal.SIGTERM)):
        with commands.start(*arguments, env=commands.marked(str(run)), **options) as process:
            reach(run, step, process)
            # A terminal signals the command, and a scheduler all of its processes.
            for each in commands.survivors(str(run)) if number == signal.SIGTERM else [process]:
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(number)
            assert process.wait(120) == 130, process.stderr.read()
        assert commands.survivors(str(run)) == []
        assert_nothing_was_lost(run)
    commands.denoisemt(*arguments)
    assert len(started(run)) <= STEPS + 2
    assert outcome(run) == outcome(folder / "undisturbed")


def test_a_sweep_saves_both_of_its_trials(job):
    folder, _ = job
    settings = {"train.steps": STEPS, "run.plugins": str(folder / "counting.py")}
    (folder / "space.yaml").write_text(yaml.safe_dump(small_space(settings=settings, seeds=[1, 2])))
    arguments = "sweep", folder / "space.yaml", f"run.root={folder}"
    commands.denoisemt(*arguments, "run.name=whole")
    trials = sorted(each.name for each in folder.glob("whole/*seed?"))
    statuses = partial(commands.trial_statuses, folder / "space")
    with commands.start(*arguments) as process:
        commands.wait_until(lambda: "starting" in statuses())
        for trial in trials:
            reach(folder / "space" / trial, 7, process)
        commands.wait_until(lambda: set(statuses()) == {"running"}, 10)
        process.terminate()
        assert process.wait(120) == 130
    for trial in trials:
        assert_nothing_was_lost(folder / "space" / trial)
    commands.denoisemt(*arguments)
    assert len(trials) == 2
    for trial in trials:
        assert len(started(folder / "space" / trial)) <= STEPS + 1
        assert outcome(folder / "space" / trial) == outcome(folder / "whole" / trial)


def test_ray_job_stop_and_a_notice_of_preemption(job, tmp_path):
    folder, arguments = job
    run, command = folder / "submitted", ["-m", "denoisemt", *arguments, "run.name=submitted"]
    with testbed.local_head(tmp_path, cpus=2) as head:
        submitted = head.jobs.submit("stopped", *command)
        reach(run, 27, submitted)
        head.jobs.call("stop", "stopped").communicate()
        assert "The same command resumes" in submitted.communicate(timeout=120)[0]
        assert_nothing_was_lost(run)
        log = head.jobs.run("resumed", *command)
        assert re.search(r"Fetch the model: +rsync .*@[\d.]+:\S+/submitted/model/ ", log)
        assert len(started(run)) <= STEPS + 1
        assert outcome(run) == outcome(folder / "undisturbed")

        endless = "run.name=preempted", "train.steps=99999", "train.validate_every=99999"
        submitted = head.jobs.submit(
            "preempted", *command[:-1], *endless, "train.checkpoint_every=99999"
        )
        reach(folder / "preempted", 5, submitted)
        assert not checkpoints.listed(folder / "preempted")
        (notice,) = re.findall(
            r"ray drain-node .*", (testbed.CHECKOUT / "cluster.yaml").read_text()
        )
        ray = "python -m ray.scripts.scripts " + notice.removeprefix("ray ")
        subprocess.run(ray, shell=True, env=head.env | {"RAY_ADDRESS": head.address}, check=True)
        commands.wait_until(lambda: checkpoints.listed(folder / "preempted"), 60)
        head.jobs.call("stop", "preempted").communicate()
        submitted.communicate(timeout=120)
