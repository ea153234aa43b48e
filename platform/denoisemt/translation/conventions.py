"""What a model's token counts say about how each of its languages is written."""

from functools import cache

from torch import Tensor

from denoisemt.data.vocabulary import Vocabulary
from denoisemt.translation.casing import Casing
from denoisemt.translation.stand_ins import StandIns
from denoisemt.translation.typography import Typography


class Conventions:
    """Each part is worked out when it is first needed. Languages are given by their indices."""

    def __init__(self, vocabulary: Vocabulary, token_counts: Tensor) -> None:
        self._vocabulary, self._counts = vocabulary, token_counts.tolist()
        self.typography, self.casing = cache(self._typography), cache(self._casing)
        self.stand_ins = cache(self._stand_ins)

    def _typography(self, language: int) -> Typography:
        return Typography(self._vocabulary, self._counts[language])

    def _casing(self, language: int) -> Casing:
        return Casing(
            self._vocabulary.of_language(language),
            self._counts[language],
            self.typography(language).characters,
            self._vocabulary.languages[language],
        )

    def _stand_ins(self, source: int, target: int) -> StandIns:
        return StandIns(
            self._vocabulary.of_language(source), self._counts[source], self._counts[target]
        )
