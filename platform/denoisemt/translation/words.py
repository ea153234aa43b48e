"""Words, as the unit of alignment and of glossary terms."""

from bisect import bisect_left, bisect_right
from operator import itemgetter

from tokenizers import Regex, pre_tokenizers

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_SPLITTER = pre_tokenizers.Split(
    Regex(rf"[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d&&[^{UNSPACED}]]+|\S"), "removed", invert=True
)

Range = tuple[int, int]  # from the first up to, but not including, the second


def word_ranges(text: str) -> list[Range]:
    """Return the characters of each word. A punctuation mark is a word of its own."""
    return [offsets for _, offsets in _SPLITTER.pre_tokenize_str(text)]


def covered(words: list[Range], characters: Range) -> Range:
    """Return the words that overlap some characters. With none, return the gap that they lie in."""
    start, end = characters
    first = bisect_right(words, start, key=itemgetter(1))
    return first, max(first, bisect_left(words, end, key=itemgetter(0))) if end > start else first
