"""A run while it is open for training: its folder, and the mirror of that in MLflow."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from denoisemt.corpus.counts import count_metrics, count_text
from denoisemt.corpus.heldout import locate_texts, read_directions
from denoisemt.corpus.prepared import PreparedCorpus
from denoisemt.corpus.settings import SPLITS
from denoisemt.evaluation.results import Results
from denoisemt.job import Job
from denoisemt.runs.folder import open_record, save_config
from denoisemt.settings.fields import flatten
from denoisemt.storage import write_text
from denoisemt.tracking.tracker import Marks, Tracker
from denoisemt.training import checkpoints
from denoisemt.training.history import History, Record
from denoisemt.training.schedule import Progress
from denoisemt.training.scoring import current_results
from denoisemt.translation.pieces import warn_of_long_lines

log = logging.getLogger(__name__)


class ActiveRun:
    """The caller has claimed the folder. If the job is refused, nothing in it is changed."""

    def __init__(self, job: Job, corpus: PreparedCorpus, marks: Marks | None = None) -> None:
        self.job, self.uri = job, job.tracking.resolve(Path(job.run.root))
        record = open_record(job, corpus.fingerprints)
        step = self.progress().step

        store, marks = job.tracking.store(self.uri), marks or Marks({}, {})
        parameters = parameters_of(job, corpus) | marks.parameters
        run_id = record.mlflow_runs.get(store)
        self.tracker = Tracker(
            self.uri, job.tracking.experiment, job.folder, run_id, parameters, marks.tags
        )
        with self.tracker.recording_failure():
            record.mlflow_runs[store] = self.tracker.run_id
            record.save(job.folder)
            save_config(job)
            for path in corpus.lexicon.glob("*.txt"):
                write_text(job.folder / "lexicon" / path.name, path.read_text(encoding="utf-8"))
            self.tracker.add([{"step": 0, "time": time.time(), **count_metrics(corpus.counts)}])
            self._history = History(job.folder)
            self._history.rewind(step)
        self.records: list[Record] = []

    def progress(self) -> Progress:
        found = checkpoints.latest(self.job.folder)
        return found[1] if found else Progress()

    def follow(self) -> list[Record]:
        """What the workers have written since the last call, which also goes to MLflow."""
        records = self._history.read_new()
        self.records += records
        self.tracker.add(records)
        return records

    def results(self) -> Results | None:
        """The test scores, if training is over and they are those of the present model."""
        progress = self.progress()
        spent = progress.share(self.job.train) >= 1 and progress.validated_step == progress.step
        return current_results(self.job.folder / "eval" / "test") if spent else None

    def finish(self, results: Results, digests: Sequence[str]) -> None:
        tags = {f"weights.rank.{rank}": digest for rank, digest in enumerate(digests)}
        self.tracker.finish(results, self.progress().step, tags)


def parameters_of(job: Job, corpus: PreparedCorpus) -> dict[str, Any]:
    return flatten(job.tree()) | flatten(corpus.fingerprints, "sha256.")


def describe(job: Job, corpus: PreparedCorpus) -> None:
    for count in corpus.counts:
        if count["split"] == "train":
            log.info("%s", count_text(count))
    for each in corpus.held_out()[::2]:
        log.info("%s: %d pairs are held out for validation", each.name, len(each.sources))
    if not (job.data.monolingual or corpus.directions("valid")):
        log.warning("There is no validation text, so the last model is kept, not the best")
    files = {
        direction.source_file: direction.sources
        for split in SPLITS[1:]
        for direction in read_directions(job.data, split, job.cache)
    }
    for entry in job.data.monolingual:
        for text in locate_texts(entry, "valid", job.data.root, job.cache):
            files[text.names[0]] = [line for (line,) in text.rows()]
    for name, lines in files.items():
        warn_of_long_lines(corpus.vocabulary.encode(lines), job.method.max_length, name)
