"""Run a job from start to end: prepare its data, train on Ray, and log to MLflow."""

import logging
from dataclasses import dataclass

from denoisemt.base.locks import lock_folder
from denoisemt.base.settings.document import Overrides
from denoisemt.base.storage.locations import Location
from denoisemt.cluster.launch import Placement, run_on_ray
from denoisemt.evaluation.results import DirectionScores, Sample
from denoisemt.runs.active import ActiveRun, describe
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.display import ProgressDisplay
from denoisemt.runs.job import JobSource, with_values
from denoisemt.tracking.log_queue import LogQueue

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
    link: str | None  # to that run in MLflow's UI


def train_job(source: JobSource, overrides: Overrides = ()) -> Run:
    job, choice = adapted_job(source, overrides, to_train=True)
    job = with_values(job, {"cluster.workers": choice.workers(job)})
    placement, store, corpus = Placement.of(job.cluster), job.store, job.prepare()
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
            if (progress := run.progress()).falls_back:
                log.warning(
                    "The model is the first translator: its %s is %.1f, and the network's %.1f. "
                    "Train for longer to get a network",
                    *(job.method.criterion, progress.fallback_score, progress.best_bleu),
                )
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
        log_queue.uri,
        run.tracker.run_id or None,
        run.tracker.link,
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
