"""Prepare a job's data without training, and log its counts to MLflow."""

from uuid import uuid4

from denoisemt.data.counts import Count
from denoisemt.runs.active import parameters_of
from denoisemt.runs.job import Job
from denoisemt.tracking.database import PREPARE_SUFFIX
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.tracker import Tracker


def prepare_job(job: Job) -> list[Count]:
    store, corpus = job.store, job.prepare()
    parameters = {
        key: value
        for key, value in parameters_of(job, corpus).items()
        if key.startswith(("data.", "data/", "tokenizer.", "sha256."))
    }
    with LogQueue(store.uri) as log_queue:
        name = job.folder.name + PREPARE_SUFFIX
        tracker = Tracker(log_queue, store, [uuid4().hex], name, job.folder, parameters)
        tracker.add_datasets(job.tree()["data"], corpus.fingerprints)
        tracker.end("FINISHED")
    return corpus.counts
