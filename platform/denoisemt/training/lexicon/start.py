"""All that the unsupervised method knows before its network has learned anything."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from denoisemt.base.storage.locations import Location
from denoisemt.data.batch import Batch, padded
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.training.lexicon.stored import Lexicon, pair_folders

if TYPE_CHECKING:
    from denoisemt.training.lexicon.statistical import StatisticalTranslator


class Start:
    def __init__(self, corpus: PreparedCorpus, languages: Sequence[str], kept: Location) -> None:
        """`kept` is the run's own copy of the lexicons."""
        self._corpus, self._languages = corpus, languages
        self._lexicons: dict[tuple[str, str], Lexicon] = {}
        for pair, name in pair_folders(languages).items():
            lexicon = Lexicon.read(corpus.lexicon / name, pair, kept / name if name else kept)
            self._lexicons |= {pair: lexicon, pair[::-1]: lexicon}

    @cached_property
    def statistical(self) -> "StatisticalTranslator":
        from denoisemt.training.lexicon.statistical import (
            StatisticalTranslator,  # It imports pandas.
        )

        pairs = (item for each in self._lexicons.values() for item in each.orthographies.items())
        return StatisticalTranslator(self._corpus.statistics, dict(pairs))

    def vectors(self) -> Tensor:
        """Return [languages, vocabulary, size]. Each pair's space is rotated onto the first's."""
        vocabulary, (first, second, *others) = self._corpus.vocabulary, self._languages
        fixed = self._lexicons[first, second].vectors
        found = {first: fixed[0], second: fixed[1]}
        for other in others:
            shared, own = self._lexicons[first, other].vectors
            left, _, right = torch.linalg.svd(shared.T @ fixed[0], full_matrices=False)
            found[other] = own @ left @ right
        return torch.stack([found.get(each, fixed[0] * 0) for each in vocabulary.languages])

    def word_by_word(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        return self._lexicons[source, target].translate(lines, source, target)

    def back_translate(self, batch: Batch, *, search: bool, sample: bool) -> Tensor:
        """Translate a batch by a `search` or else word by word, which may `sample`."""
        vocabulary, keys = self._corpus.vocabulary, batch.draws.fork("lexicon").keys.tolist()
        lines, directions = [*map(vocabulary.decode, batch.source.tolist())], defaultdict(list)
        for row, pair in enumerate(batch.languages.tolist()):
            directions[tuple(vocabulary.languages[each] for each in pair)].append(row)
        tokens: dict[int, list[int]] = {}
        for (source, target), rows in directions.items():
            if search:
                found = self.statistical.translate([lines[row] for row in rows], source, target)
            else:
                substitute = self._lexicons[source, target].substitute
                found = [
                    substitute(lines[n], source, Random(keys[n]) if sample else None) for n in rows
                ]
            tokens |= zip(rows, vocabulary.of_language(target).encode(found), strict=True)
        return padded([tokens[row] for row in range(len(batch))], batch.source.device)
