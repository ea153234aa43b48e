"""A run that is being trained: its folder, and the copy of its results in MLflow."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from denoisemt.base.errors import StorageError
from denoisemt.base.locks import RunLock
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import flatten
from denoisemt.data.counts import count_parameters, count_text, first_text
from denoisemt.data.heldout import read_directions, scored
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import SPLITS
from denoisemt.data.texts import locate_texts
from denoisemt.evaluation.results import Results
from denoisemt.evaluation.scoring import current_results
from denoisemt.runs.job import Job
from denoisemt.runs.record import open_record, save_config
from denoisemt.tracking.artifacts import HEADLINE, log_results
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.parent import STATUS
from denoisemt.tracking.tracker import Tracker
from denoisemt.training import checkpoints
from denoisemt.training.history import History, HistoryWriter, Record
from denoisemt.training.lexicon.stored import keep_lexicon
from denoisemt.training.schedule import Progress
from denoisemt.translation.pieces import warn_of_long_lines

log = logging.getLogger(__name__)


class ActiveRun:
    """A run that is open for training. If the job may not resume it, its folder is unchanged."""

    def __init__(
        self,
        job: Job,
        corpus: PreparedCorpus,
        lock: RunLock,
        log_queue: LogQueue,
        parent: Tracker | None = None,
        extra_parameters: Mapping[str, str] | None = None,
    ) -> None:
        """Open the run. A sweep gives its trials a `parent` and `extra_parameters` in MLflow."""
        self.job, self._corpus, self._lock = job, corpus, lock
        self._record, self._store = open_record(job, corpus.fingerprints), job.store
        progress = self.progress()

        keys = self._store.run_keys(self._record.mlflow_runs)
        self._record.save(job.folder)
        save_config(job)
        self.plan = job.plan(corpus.folder, lock)
        keep_lexicon(corpus.lexicon, RunFolder(job.folder).lexicon, resuming=progress.step > 0)
        HistoryWriter(job.folder, progress)
        self._history = History(job.folder)

        parameters = parameters_of(job, corpus) | dict(extra_parameters or {})
        tags = {STATUS: "starting"} if parent else {}
        self.tracker = Tracker(
            log_queue, self._store, keys, job.folder.name, job.folder, parameters, tags, parent
        )
        self.tracker.add_datasets(job.tree()["data"], corpus.fingerprints)
        if any(entry.test for entry in job.data.parallel):
            self.tracker.add([{"step": 0, "time": time.time(), HEADLINE: math.nan}])

    @property
    def records(self) -> list[Record]:
        return self._history.records

    def progress(self) -> Progress:
        found = checkpoints.latest(self.job.folder)
        return found[1] if found else Progress()

    def follow(self) -> list[Record]:
        """Return the metrics that the workers wrote since the last call, and log them to MLflow."""
        records = []
        with suppress(StorageError):  # the workers report an outage that lasts
            records = self._history.read_new()
            self.note_run_id(self._lock)
        self.tracker.add(records)
        return records

    def note_run_id(self, lock: RunLock) -> None:
        """Store the run's MLflow id, once it is known. `lock` is the run's or its sweep's."""
        runs, name = self._record.mlflow_runs, self._store.name
        if runs[name] != self.tracker.key and lock.is_held():
            runs[name] = self.tracker.key
            self._record.save(self.job.folder)

    def note_choice(self, chosen: dict[str, Any]) -> None:
        if chosen:
            self._record.chosen = chosen
            self._record.save(self.job.folder)

    def results(self) -> Results | None:
        """Return the test scores, if training is over and they belong to the current model."""
        progress = self.progress()
        if progress.fraction_done(self.job.train) < 1 or progress.validated_step != progress.step:
            return None
        return current_results(RunFolder(self.job.folder).evaluation())

    def finish(
        self, results: Results, digests: Sequence[str], tags: Mapping[str, str] | None = None
    ) -> None:
        self.tracker.add(self._history.read_new())
        directions = scored(self._corpus.directions("test"), self.job.data, "test")
        folder = RunFolder(self.job.folder)
        self.tracker.upload(partial(log_results, folder, results, directions, self.records))
        ranks = {f"weights.rank.{rank}": digest for rank, digest in enumerate(digests)}
        self.tracker.end("FINISHED", None, ranks | dict(tags or {}))


def parameters_of(job: Job, corpus: PreparedCorpus) -> dict[str, Any]:
    data = flatten(corpus.fingerprints, "sha256.") | count_parameters(corpus.counts)
    return flatten(job.tree()) | data | {"method": job.title}


def describe(job: Job, corpus: PreparedCorpus) -> None:
    """Log each split's size and first pair, and warn of held-out lines that are too long."""
    for count in corpus.counts:
        log.info("%s; %s", count_text(count), first_text(count))
    for each in corpus.held_out()[::2]:
        log.info("%s: %d pairs are held out for validation", each.name, len(each.sources))
    if not (job.data.is_unsupervised or corpus.directions("valid")):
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
