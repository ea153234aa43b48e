"""Prepare a job's data without training, and log its counts to MLflow."""

from uuid import uuid4

from denoisemt.data.counts import Count
from denoisemt.runs.active import counts_record, parameters_of
from denoisemt.runs.job import Job
from denoisemt.tracking.database import PREPARE_SUFFIX
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.tracker import Tracker


def prepare_job(job: Job) -> list[Count]:
    store, corpus = job.store, job.prepare()
    parameters = {
        key: value
        for key, value in parameters_of(job, corpus).items()
        if key.startswith(("data.", "tokenizer.", "sha256."))
    }
    with LogQueue(store.uri) as log_queue:
        tags = {"mlflow.runName": job.folder.name + PREPARE_SUFFIX}
        tracker = Tracker(log_queue, store, job.folder, uuid4().hex, parameters, tags)
        tracker.add([counts_record(corpus)])
        tracker.end("FINISHED")
    return corpus.counts
