"""A glossary: terms, and the translation that each must get."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from denoisemt.base.errors import InputError
from denoisemt.translation.words import word_ranges

Terms = Mapping[str, str]

log = logging.getLogger(__name__)


def read_terms(given: str | Path | Terms, source: str, target: str) -> Terms:
    """Return the terms of a mapping, or of a file in any format that a corpus may have."""
    if isinstance(given, Mapping):
        for term, translation in given.items():
            if not all(isinstance(each, str) and each.strip() for each in (term, translation)):
                raise InputError(f"the glossary has {term!r}: {translation!r}; both must be text")
        return {term: " ".join(translation.split()) for term, translation in given.items()}
    if not isinstance(given, str | Path):
        raise InputError(f"a glossary is a file or a mapping, not {type(given).__name__}")
    from denoisemt.data.settings import ParallelSettings
    from denoisemt.data.texts import locate_text, read_rows

    terms: dict[str, str] = {}
    with TemporaryDirectory() as cache:
        entry = ParallelSettings((source, target), str(given))
        for number, row in enumerate(read_rows(locate_text(entry, "train", ".", Path(cache))), 1):
            term, translation = (each.strip() for each in row)
            if bool(term) != bool(translation):
                log.warning("%s, row %d: one side is empty, so it is skipped", given, number)
            elif term and terms.setdefault(term, translation) != translation:
                log.warning(
                    "%s, row %d: %r is listed again; the first is used", given, number, term
                )
    return terms


class Glossary:
    def __init__(
        self, terms: Terms, normalise: Callable[[str], str], lower: Callable[[str], str] = str.lower
    ) -> None:
        """The input goes through `normalise`, and `lower` follows the rules of its language."""
        self._lower = lower
        self._entries: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        for term, translation in terms.items():
            text = normalise(term)
            key = tuple(self._folded(text[start:end]) for start, end in word_ranges(text))
            self._entries[key].append((text, translation))
        self._lengths = sorted({*map(len, self._entries)} - {0}, reverse=True)

    def find(self, sentence: str, *, any_case: bool) -> Iterator[tuple[int, int, str]]:
        """Yield each term's characters and translation, from the left and the longest first.

        Case is ignored, except that a term in capitals, such as US, matches only itself.
        """
        words, index = word_ranges(sentence), 0
        folded = [self._folded(sentence[start:end]) for start, end in words]
        while index < len(words):
            for length in (each for each in self._lengths if index + each <= len(words)):
                start, end = words[index][0], words[index + length - 1][1]
                entries = self._entries.get(tuple(folded[index : index + length]), [])
                exact = [each for term, each in entries if term == sentence[start:end]]
                loose = [each for term, each in entries if any_case or not term.isupper()]
                if exact or loose:
                    yield start, end, (exact or loose)[0]
                    index += length - 1
                    break
            index += 1

    def _folded(self, word: str) -> str:
        return self._lower(unicodedata.normalize("NFC", word)).casefold()
