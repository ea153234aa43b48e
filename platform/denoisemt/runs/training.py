"""A job from start to end: prepare, train on Ray, and mirror it all to MLflow."""

import logging
from dataclasses import dataclass
from pathlib import Path

from denoisemt.cluster.launch import Placement, run_on_ray
from denoisemt.corpus.heldout import read_directions
from denoisemt.corpus.prepared import PreparedCorpus
from denoisemt.corpus.settings import SPLITS
from denoisemt.corpus.sources import locate_file
from denoisemt.evaluation.results import DirectionScores, Results, Sample
from denoisemt.job import Job
from denoisemt.reports.progress import ProgressDisplay
from denoisemt.runs.folder import claim, open_record, save_config
from denoisemt.settings.fields import flatten
from denoisemt.settings.locations import without_credentials
from denoisemt.storage import write_text
from denoisemt.text.lines import read_lines
from denoisemt.tracking.tracker import Tracker
from denoisemt.training import checkpoints
from denoisemt.training.history import History
from denoisemt.training.schedule import Progress
from denoisemt.translation.model import weights_digest
from denoisemt.translation.pieces import warn_of_long_lines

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
        record = open_record(job, corpus.fingerprints)
        progress = _progress(job)
        _describe(job, corpus)

        store = f"{without_credentials(uri)} {job.tracking.experiment}"
        fingerprints = {f"sha256.{key}": value for key, value in corpus.fingerprints.items()}
        parameters = flatten(job.tree()) | fingerprints
        run_id = record.mlflow_runs.get(store)
        tracker = Tracker(uri, job.tracking.experiment, job.folder, run_id, parameters)
        try:
            record.mlflow_runs[store] = tracker.run_id
            record.save(job.folder)
            save_config(job)
            for path in corpus.lexicon.glob("*.txt"):
                write_text(job.folder / "lexicon" / path.name, path.read_text(encoding="utf-8"))
            results, tags = _complete(job, corpus, placement, progress, tracker)
        except Exception as error:
            tracker.end("FAILED", str(error))
            raise
        except BaseException:
            tracker.end("KILLED")
            raise
        tracker.finish(results, _progress(job).step, tags)
    return Run(
        job.folder,
        job.data.trained_directions,
        results.scores,
        results.samples,
        without_credentials(uri),
        tracker.run_id,
    )


def _complete(
    job: Job, corpus: PreparedCorpus, placement: Placement, progress: Progress, tracker: Tracker
) -> tuple[Results, dict[str, str]]:
    """Do what is left of the run. Returns its results, and tags for MLflow."""
    history = History(job.folder)
    history.rewind(progress.step)
    tracker.add(history.read_new())
    spent = progress.share(job.train) >= 1 and progress.validated_step == progress.step
    if spent and (results := _results(job)):
        log.info("%s is complete; raise train.steps or train.max_minutes to go on", job.folder)
        return results, {}

    log.info(
        "%s %s with %d workers, on %s",
        f"Resuming at step {progress.step}" if progress.step else "Training",
        *(job.folder, job.cluster.workers, placement.address or "a private local Ray"),
    )
    with ProgressDisplay() as display:

        def follow() -> None:
            records = history.read_new()
            display.show(records)
            tracker.add(records)

        try:
            digests = run_on_ray(job.plan(corpus.folder), placement, follow)
        finally:
            follow()
    results = _results(job)
    assert results, "the workers score the model before they end"
    return results, {f"weights.rank.{rank}": digest for rank, digest in enumerate(digests)}


def _progress(job: Job) -> Progress:
    found = checkpoints.latest(job.folder)
    return found[1] if found else Progress()


def _results(job: Job) -> Results | None:
    """The test scores, if they are those of the present model."""
    results = Results.read(job.folder / "eval" / "test")
    return results if results and results.weights == weights_digest(job.folder / "model") else None


def _describe(job: Job, corpus: PreparedCorpus) -> None:
    for count in corpus.counts:
        if count["split"] == "train":
            name, kept = "-".join(count["languages"]), count["kept"]
            unit = "pairs" if len(count["languages"]) > 1 else "lines"
            log.info("%s: %d training %s, %d dropped", name, kept, unit, count["dropped"])
    if not (job.data.monolingual or any(entry.valid for entry in job.data.parallel)):
        log.warning("No corpus has valid files, so the last model is kept, not the best")
    files = {
        direction.source_file: direction.sources
        for split in SPLITS[1:]
        for direction in read_directions(job.data, split, job.cache)
    }
    for file in filter(None, (entry.valid for entry in job.data.monolingual)):
        source = locate_file(job.data.root, file, job.cache)
        files[source.name] = list(read_lines(source.path, source.name))
    for name, lines in files.items():
        warn_of_long_lines(corpus.vocabulary.encode(lines), job.method.max_length, name)
