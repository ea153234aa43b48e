"""All that the unsupervised method knows before its network has learned anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import repeat
from random import Random

import torch
from torch import Tensor

from denoisemt.base import migrate
from denoisemt.base.storage.locations import Location
from denoisemt.data.batch import Batch
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.models.statistical.model import translate_as_text
from denoisemt.models.statistical.translator import StatisticalTranslator
from denoisemt.training.lexicon.stored import Lexicon, pair_folders

MOST_CACHED = 500_000  # translations in each direction


class Start:
    def __init__(self, corpus: PreparedCorpus, languages: Sequence[str], kept: Location) -> None:
        """`kept` is the run's own copy of the lexicons."""
        self._corpus, self._languages = corpus, languages
        self._translations: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._lexicons: dict[tuple[str, str], Lexicon] = {}
        for pair, name in pair_folders(languages).items():
            lexicon = Lexicon.read(corpus.lexicon / name, pair, kept / name if name else kept)
            self._lexicons |= {pair: lexicon, pair[::-1]: lexicon}

    @cached_property
    def statistical(self) -> StatisticalTranslator:
        written = {
            k: asdict(v) for x in self._lexicons.values() for k, v in x.orthographies.items()
        }
        return StatisticalTranslator(migrate.statistics(self._corpus.statistics, written))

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
        keys = batch.draws.fork("lexicon").keys.tolist()

        def translate(
            rows: Sequence[int], lines: Sequence[str], source: str, target: str
        ) -> list[str]:
            if search:
                return self._searched(lines, source, target)
            randoms = (Random(keys[row]) if sample else None for row in rows)
            return [*map(self._lexicons[source, target].substitute, lines, repeat(source), randoms)]

        return translate_as_text(batch, self._corpus.vocabulary, translate)

    def _searched(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        """Search each line once. A short run on a large corpus never needs most of them."""
        known = self._translations[source, target]
        if len(known) > MOST_CACHED:
            known.clear()
        new = [line for line in lines if line not in known]
        known.update(zip(new, self.statistical.translate(new, source, target), strict=True))
        return [known[line] for line in lines]
