"""`prepare`: a job's data, made ready and counted."""

import logging
from pathlib import Path

from denoisemt.corpus.counts import Count
from denoisemt.errors import InputError
from denoisemt.job import Job
from denoisemt.runs.active import parameters_of
from denoisemt.tracking.preparation import log_preparation

log = logging.getLogger(__name__)


def prepare_job(job: Job) -> list[Count]:
    uri, corpus = job.tracking.resolve(Path(job.run.root)), job.prepare()
    parameters = {
        key: value
        for key, value in parameters_of(job, corpus).items()
        if key.startswith(("data.", "tokenizer.", "sha256."))
    }
    try:
        log_preparation(uri, job.tracking.experiment, job.folder, parameters, corpus.counts)
    except InputError as error:
        log.warning("The corpus is ready, but its counts are not logged: %s", error)
    return corpus.counts
