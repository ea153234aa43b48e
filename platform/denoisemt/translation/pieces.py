"""Splitting input that is longer than a model takes, so that none of it is lost."""

import logging
from collections.abc import Iterable, Iterator

from denoisemt.text.vocabulary import Vocabulary

SENTENCE_ENDS = (".", "!", "?", "。", "।", "؟")
SHORTEST_SENTENCE = 4  # tokens; a shorter one is more likely `mr .` or `u . s .`

log = logging.getLogger(__name__)


def split_sentences(tokens: list[int], vocabulary: Vocabulary) -> Iterator[list[int]]:
    start = 0
    for cut in range(1, len(tokens) - SHORTEST_SENTENCE + 1):
        ended = vocabulary.piece(tokens[cut - 1]).endswith(SENTENCE_ENDS)
        # A word must follow, so that `3 . 5` and a closing quote stay whole.
        opens = vocabulary.piece(tokens[cut])[:1].isalpha()
        if ended and opens and cut - start >= SHORTEST_SENTENCE:
            yield tokens[start:cut]
            start = cut
    yield tokens[start:]


def split_tokens(tokens: list[int], limit: int, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """Pieces of at most `limit` tokens, cut after a sentence if possible, else after a word."""
    start = 0
    while len(tokens) - start > limit:
        cuts = range(start + limit, start, -1)
        words = [cut for cut in cuts if not vocabulary.continues_word(tokens[cut])]
        sentences = [c for c in words if vocabulary.piece(tokens[c - 1]).endswith(SENTENCE_ENDS)]
        end = (sentences or words or cuts)[0]
        yield tokens[start:end]
        start = end
    if tokens:
        yield tokens[start:]


def warn_of_long_lines(lines: Iterable[list[int]], limit: int, name: str, first: int = 1) -> None:
    places = [
        f"line {number} ({len(tokens)} tokens)"
        for number, tokens in enumerate(lines, first)
        if len(tokens) > limit
    ]
    if places:
        log.warning(
            "%s: translated in pieces, as the model takes %d tokens at most: %s",
            *(name, limit, ", ".join(places)),
        )
