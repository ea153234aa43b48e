"""Supervised training on parallel text."""

from denoisemt.data.batch import Batch
from denoisemt.models.base import Model
from denoisemt.training.tasks.base import Task


class Parallel(Task):
    def pairs(self, examples: Batch, model: Model) -> Batch:
        return examples
