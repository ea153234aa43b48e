"""Words, as the unit of alignment and of glossary terms."""

from bisect import bisect_left, bisect_right
from operator import itemgetter

from tokenizers import Regex, pre_tokenizers

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
# Nor have these scripts. Their words are clusters of letters that no word boundary can divide.
CLUSTERED = r"[\p{L}&&[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tai_Tham}\p{New_Tai_Lue}\p{Tai_Le}"
CLUSTERED += r"\p{Tai_Viet}\p{Javanese}\p{Balinese}\p{Buginese}\p{Yi}]]"
_CLUSTER = (
    rf"[เ-ไເ-ໄ]*{CLUSTERED}(?:"  # Some vowels are written before their consonant.
    r"[\u17d2\u1039\u1a60]\p{L}"  # a subscript consonant
    rf"|[\u0e31\u0eb1]\p{{M}}?{CLUSTERED}"  # a vowel that needs a final consonant
    r"|\p{L}\p{M}?[\u0e4c\u103a]"  # a consonant that is marked as silent, or as final
    r"|[\p{M}ะาำະາຳຽ\u200c\u200d])*"
)
_WORD = rf"[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d&&[^{UNSPACED}{CLUSTERED}]]+"
_SPLITTER = pre_tokenizers.Split(Regex(rf"{_CLUSTER}|{_WORD}|\S"), "removed", invert=True)

Range = tuple[int, int]  # from the first up to, but not including, the second


def word_ranges(text: str) -> list[Range]:
    """Return the characters of each word. A punctuation mark is a word of its own."""
    return [offsets for _, offsets in _SPLITTER.pre_tokenize_str(text)]


def covered(words: list[Range], characters: Range) -> Range:
    """Return the words that overlap some characters. With none, return the gap that they lie in."""
    start, end = characters
    first = bisect_right(words, start, key=itemgetter(1))
    return first, max(first, bisect_left(words, end, key=itemgetter(0))) if end > start else first
