"""A job from start to end: prepare, train on Ray, and mirror it all to MLflow."""

import logging
from dataclasses import dataclass
from pathlib import Path

from denoisemt.cluster.launch import Placement, run_on_ray
from denoisemt.evaluation.results import DirectionScores, Sample
from denoisemt.job import Job
from denoisemt.reports.progress import ProgressDisplay
from denoisemt.runs.active import ActiveRun, describe
from denoisemt.runs.folder import claim
from denoisemt.settings.locations import without_credentials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. `scores` and `samples` are of its test sets."""

    folder: Path
    directions: list[tuple[str, str]]  # that were trained
    scores: list[DirectionScores]
    samples: list[Sample]
    tracking_uri: str
    mlflow_run_id: str


def train_job(job: Job) -> Run:
    # Whatever can be refused is refused before Ray starts, and before the run is touched.
    placement = Placement.of(job.cluster)
    uri = job.tracking.resolve(Path(job.run.root))
    corpus = job.prepare()
    with claim(job.folder):
        run, digests = ActiveRun(job, corpus), []
        with run.tracker.recording_failure():
            describe(job, corpus)
            run.follow()
            if run.results():
                log.info(
                    "%s is complete; raise train.steps or train.max_minutes to go on", job.folder
                )
            else:
                digests = _train(run, corpus.folder, placement)
            results = run.results()
            assert results, "the workers score the model before they end"
        run.finish(results, digests)
    return Run(
        job.folder,
        job.data.trained_directions,
        results.scores,
        results.samples,
        without_credentials(uri),
        run.tracker.run_id,
    )


def _train(run: ActiveRun, corpus: Path, placement: Placement) -> list[str]:
    job, step = run.job, run.progress().step
    log.info(
        "%s %s with %d workers, on %s",
        f"Resuming at step {step}" if step else "Training",
        *(job.folder, job.cluster.workers, placement),
    )
    with ProgressDisplay() as display:
        try:
            return run_on_ray(job.plan(corpus), placement, lambda: display.show(run.follow()))
        finally:
            display.show(run.follow())
