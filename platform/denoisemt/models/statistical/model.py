"""The first translator in a model's place, for a run whose network did not overtake it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from denoisemt.data.batch import Batch, padded
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Encoded, Loss, Model
from denoisemt.models.statistical.translator import StatisticalTranslator

# Given a batch's rows, their lines and the two languages, it returns their translations.
RowTranslator = Callable[[Sequence[int], Sequence[str], str, str], Sequence[str]]


class FirstTranslator(Model):
    """It writes the translations. Whatever needs a probability is left to the network."""

    def __init__(self, behind: Model, statistical: StatisticalTranslator) -> None:
        super().__init__(behind.settings, behind.vocabulary, behind.token_counts)
        self.behind, self.statistical = behind, statistical
        self.network, self.lengths = behind.network, behind.lengths

    def encode(self, batch: Batch) -> Encoded:
        return self.behind.encode(batch)

    def loss(self, batch: Batch, source: Encoded) -> Loss:
        return self.behind.loss(batch, source)

    def log_probabilities(self, batch: Batch) -> Tensor:
        return self.behind.log_probabilities(batch)

    def translate(self, batch: Batch, decode: Any) -> Tensor:
        translate = self.statistical.translate
        tokens = translate_as_text(batch, self.vocabulary, lambda _, *each: translate(*each))
        return tokens[:, : self.settings.max_length]


def translate_as_text(batch: Batch, vocabulary: Vocabulary, translate: RowTranslator) -> Tensor:
    """Return [batch, length] tokens from a translator of text, called once for each direction."""
    lines, directions = [*map(vocabulary.decode, batch.source.tolist())], defaultdict(list)
    for row, pair in enumerate(batch.languages.tolist()):
        directions[tuple(vocabulary.languages[each] for each in pair)].append(row)
    tokens: dict[int, list[int]] = {}
    for (source, target), rows in directions.items():
        found = translate(rows, [lines[row] for row in rows], source, target)
        tokens |= zip(rows, vocabulary.of_language(target).encode(found), strict=True)
    return padded([tokens[row] for row in range(len(batch))], batch.source.device)
