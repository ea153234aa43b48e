"""Run a job from start to end: prepare its data, train on Ray, and log to MLflow."""

import logging
from dataclasses import dataclass

from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.locks import lock_folder
from denoisemt.cluster.launch import Placement, run_on_ray
from denoisemt.evaluation.results import DirectionScores, Sample
from denoisemt.runs.active import ActiveRun, describe
from denoisemt.runs.adapting import Choice
from denoisemt.runs.display import ProgressDisplay
from denoisemt.runs.job import Job
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.settings import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """The result of a finished run. `scores` and `samples` come from its test sets."""

    folder: Location
    directions: list[tuple[str, str]]  # the (source, target) pairs that were trained
    scores: list[DirectionScores]
    samples: list[Sample]
    tracking_uri: str
    mlflow_run_id: str | None  # None if the store was down throughout


def check_job(job: Job) -> tuple[Placement, Store]:
    """Return where the job will train and log, or raise InputError. Nothing is written."""
    return Placement.of(job.cluster), job.store


def train_job(job: Job, choice: Choice) -> Run:
    (placement, store), corpus = check_job(job), job.prepare()
    with lock_folder(job.folder) as lock, LogQueue(store.uri) as log_queue:
        run, digests = ActiveRun(job, corpus, lock, log_queue), []
        run.tracker.check()
        with run.tracker.recording_failure():
            describe(job, corpus)
            run.note_choice(choice.announce(job, corpus))
            run.follow()
            if run.results():
                stalled = run.progress().is_out_of_patience(job.train)
                keys = "train.patience" if stalled else "train.steps or train.max_minutes"
                log.info("%s is complete; raise %s to go on", job.folder, keys)
            else:
                digests = _train(run, placement)
                if run.progress().is_out_of_patience(job.train):
                    log.info("Stopped after %d validations without a gain", job.train.patience)
            results = run.results()
            assert results, "the workers score the model before they end"
            run.finish(results, digests)
        if not run.tracker.run_id:
            log_queue.flush()
        run.note_run_id(lock)
    if run.tracker.file_error:
        raise run.tracker.file_error
    return Run(
        job.folder,
        job.data.trained_directions,
        results.scores,
        results.samples,
        without_credentials(store.uri),
        run.tracker.run_id,
    )


def _train(run: ActiveRun, placement: Placement) -> list[str]:
    job, step = run.job, run.progress().step
    log.info(
        "%s %s (%s) with %d workers, on %s",
        f"Resuming at step {step}" if step else "Training",
        *(job.folder, job.title, job.cluster.workers, placement),
    )
    with ProgressDisplay() as display:
        try:
            return run_on_ray(run.plan, placement, lambda: display.show(run.follow()))
        finally:
            display.show(run.follow())
