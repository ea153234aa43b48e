"""A run loses nothing when it is interrupted at the worst moment."""

import resource
import subprocess
import sys

import pytest

from bare import records, small_job, trainer_for
from denoisemt import TrainingError
from denoisemt.base.locks import lock_folder
from denoisemt.runs.record import save_config
from denoisemt.training import checkpoints
from denoisemt.training.history import History

EVERY_STEP = {"train.checkpoint_every": 1, "train.steps": 4}


def test_a_full_disk_leaves_the_last_checkpoint_and_says_so(root):
    job = small_job(root, "full", overrides=EVERY_STEP)
    trainer = trainer_for(job)
    trainer.advance()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(TrainingError, match=r"cannot write .*step-0+2.*File too large"):
            trainer.advance()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(list((job.folder / "checkpoints").iterdir())) == 1
    assert trainer_for(job).progress.step == 1


# The kernel kills this program in the middle of the write that exceeds the size limit.
KILLED = """
import resource, signal, sys, torch
from denoisemt.runs.job import load_job
from denoisemt.training.loop import Peers, Trainer

job = load_job(sys.argv[1])
trainer = Trainer(job.plan(job.prepare().folder), Peers(torch.device("cpu")))
trainer.advance()
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
trainer.advance()
"""


def test_a_kill_while_saving_leaves_the_last_checkpoint(root):
    job = small_job(root, "killed-saving", overrides=EVERY_STEP)
    save_config(job)
    assert subprocess.run([sys.executable, "-c", KILLED, job.folder / "config.yaml"]).returncode < 0
    assert len(list((job.folder / "checkpoints").iterdir())) == 2
    with lock_folder(job.folder, "config.yaml"):
        assert len(list((job.folder / "checkpoints").iterdir())) == 1
        trainer_for(job).run()
    assert [each["step"] for each in records(job.folder, "train/loss")] == [1, 2, 3, 4]


def test_a_validation_that_missed_its_checkpoint_is_recorded_once(root):
    job = small_job(root, "mid-validation", overrides={"train.steps": 2})
    trainer = trainer_for(job)
    trainer.run()
    trainer.progress.validated_step = 0  # as in the checkpoint that precedes a first validation
    checkpoints.save(job.folder, trainer.method, trainer.learners, trainer.progress)
    trainer_for(job).run()
    assert [each["step"] for each in records(job.folder, "valid/bleu")] == [2]


def test_weights_that_overflow_replace_no_checkpoint(root):
    job = small_job(root, "overflow", overrides=EVERY_STEP)
    trainer = trainer_for(job)
    trainer.advance()
    trainer.updaters[0].peaks[0] = 1e300  # It is infinite in float32.
    with pytest.raises(TrainingError, match="the weights are not finite after step 2"):
        trainer.advance()
    assert checkpoints.latest(job.folder)[1].step == 1


def test_the_history_is_followed_through_a_restart(root):
    job = small_job(root, "followed", overrides={"train.checkpoint_every": 2, "train.log_every": 1})
    follower, seen = History(job.folder), []
    for steps in (3, 1, 4):
        trainer = trainer_for(job)
        for _ in range(steps):
            trainer.advance()
        seen.append([each["step"] for each in follower.read_new()])
    assert seen == [[1, 2, 3], [3], [3, 4, 5, 6]]
    assert follower.records == History(job.folder).read_new()


@pytest.mark.parametrize("stop", [3, 5])  # The second falls just before a validation.
def test_a_stop_saves_its_step_and_changes_neither_weights_nor_curves(root, stop):
    settings = {"train.steps": 8, "train.validate_every": 5, "train.validation_lines": 2}
    whole, stopped = (small_job(root, f"{name}-{stop}", overrides=settings) for name in "ab")
    trainer_for(whole).run()
    trainer = trainer_for(stopped)
    for _ in range(stop - 1):
        trainer.advance()
    trainer.hooks.stop_requested.set()
    trainer.run()
    saved = checkpoints.latest(stopped.folder)[1]
    assert (saved.step, saved.validated_step, trainer.hooks.saved.is_set()) == (stop, 0, True)
    trainer_for(stopped).run()
    first, second = (
        (
            (job.folder / "model/model.safetensors").read_bytes(),
            [(each["step"], each["train/loss"]) for each in records(job.folder, "train/loss")],
            [each["step"] for each in records(job.folder, "valid/bleu")],
        )
        for job in (whole, stopped)
    )
    assert first == second


def test_the_clock_or_a_request_saves_between_the_scheduled_steps(root):
    trainer = trainer_for(job := small_job(root, "requested"))
    trainer.advance()
    assert checkpoints.latest(job.folder) is None
    trainer.hooks.save_requested.set()
    trainer.advance()
    trainer.advance()
    assert checkpoints.latest(job.folder)[1].step == 2
    job = small_job(root, "requested", overrides={"train.checkpoint_minutes": 1e-9})
    trainer_for(job).advance()
    assert checkpoints.latest(job.folder)[1].step == 3
