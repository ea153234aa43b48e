"""Denoising: rebuilding a sentence from a noisy copy in the same language."""

from collections.abc import Iterable
from dataclasses import replace

from denoisemt.data.batch import Batch
from denoisemt.data.settings import LanguagePair
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Model
from denoisemt.training.tasks.base import Mixing, Task
from denoisemt.training.tasks.noise import WordNoise


class Denoising(Task):
    """The task uses only the target side of each example."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        directions: Iterable[LanguagePair],
        mixing: Mixing,
        noise: WordNoise,
    ) -> None:
        super().__init__(vocabulary, directions, mixing)
        self.noise = noise

    def pairs(self, examples: Batch, model: Model) -> Batch:
        examples = self.forked(examples)
        noisy = self.noise(examples.target, examples.draws)
        return replace(examples, languages=examples.languages[:, [1, 1]], source=noisy)
