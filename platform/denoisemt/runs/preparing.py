"""`prepare`: a job's data, made ready and counted."""

from uuid import uuid4

from denoisemt.corpus.counts import Count
from denoisemt.job import Job
from denoisemt.runs.active import counts_record, parameters_of
from denoisemt.tracking.courier import Courier
from denoisemt.tracking.tracker import Tracker


def prepare_job(job: Job) -> list[Count]:
    store, corpus = job.store, job.prepare()
    parameters = {
        key: value
        for key, value in parameters_of(job, corpus).items()
        if key.startswith(("data.", "tokenizer.", "sha256."))
    }
    with Courier(store.uri) as courier:
        tags = {"mlflow.runName": f"{job.folder.name} (prepare)"}
        tracker = Tracker(courier, store, job.folder, uuid4().hex, parameters, tags)
        tracker.add([counts_record(corpus)])
        tracker.end("FINISHED")
    return corpus.counts
