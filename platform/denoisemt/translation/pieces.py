"""Splitting a line into sentences, and a long sentence into pieces that the model accepts."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from tokenizers import Regex, normalizers

from denoisemt.data.vocabulary import Vocabulary
from denoisemt.translation.spans import CLOSING, OPAQUE

# Initials, ordinals (`3. Mai`), words without a vowel (`Mr.`, `bzw.`), and a few more.
ABBREVIATION = re.compile(r"(?i)(?<!\w)(\w|\d\d|[b-df-hj-np-tv-xz]{2,4}|prof|mme|mlle|ca) ?\Z")
OPENING = re.compile(rf"\W{{0,6}}?([\w{OPAQUE}])")
CLAUSE_ENDS = tuple(".!?,;:")
MOST_NAMED = 3  # lines, in one warning

log = logging.getLogger(__name__)


def split_sentences(line: str) -> Iterator[str]:
    """Split only at clear sentence ends. Two joined sentences translate better than half of one."""
    start, cased = 0, line != line.lower()
    for end in _sentence_end().finditer(line):
        opening = OPENING.match(line, end.end())
        if not opening or (cased and opening[1].islower() and not end["label"]):
            continue
        if end[0][0] == "." and ABBREVIATION.search(line, max(0, end.start() - 6), end.start()):
            continue
        yield line[start : end.end()]
        start = end.end()
    yield line[start:]


def _having(properties: str) -> str:
    """Python's `re` lacks Unicode's properties, but the tokenizers library has them."""
    marks: str = normalizers.Replace(Regex(f"[^{properties}]+"), "").normalize_str(_printable())
    return marks


@cache
def _printable() -> str:
    return "".join(filter(str.isprintable, map(chr, range(0x20000))))


@cache
def sentence_terminals() -> str:
    """Unicode counts Burmese ၊ as one, but it is used as a comma."""
    return _having(r"\p{Sentence_Terminal}…").replace("၊", "")


@cache
def _sentence_end() -> re.Pattern[str]:
    stops = re.escape(sentence_terminals())
    closers = re.escape(_having(r"""\p{Pe}\p{Pf}\p{Pi}"'""")) + CLOSING
    # Only the stops that also occur inside words and numbers need a space after them.
    spaced = rf"[{stops}]++[{closers}]*+(?:\s»)?\s+"
    unspaced = rf"(?![.!?…․．])[{stops}]++(?:(?![“‘«])[{closers}])*+"
    label = rf"(?P<label>:{CLOSING}++|{CLOSING}:)\s+"  # as in `<b>Note:</b> text`
    return re.compile(rf"(?<![{stops}])(?:{spaced}|{unspaced}|{label})")


def split_tokens(tokens: list[int], limit: int, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """Yield pieces of at most `limit` tokens, cut after a clause if possible, else after a word."""
    start = 0
    while len(tokens) - start > limit:
        cuts = range(start + limit, start, -1)
        words = [cut for cut in cuts if not vocabulary.continues_word(tokens[cut])]
        clauses = [c for c in words if vocabulary.piece(tokens[c - 1]).endswith(CLAUSE_ENDS)]
        end = (clauses or words or cuts)[0]
        yield tokens[start:end]
        start = end
    if tokens:
        yield tokens[start:]


def warn_of_long_lines(lines: Iterable[list[int]], limit: int, name: str) -> None:
    warn_of_lengths(enumerate(map(len, lines), 1), limit, name)


def warn_of_lengths(lengths: Iterable[tuple[int, int]], limit: int, name: str) -> None:
    """`lengths` has the numbers of some lines, each with its count of tokens."""
    places = [f"line {number} ({length} tokens)" for number, length in lengths if length > limit]
    warn_of(f"{name}: translated in pieces, as the model takes {limit} tokens at most", places)


def warn_of(finding: str, places: Sequence[str]) -> None:
    """Name the first places, and count the others."""
    if places:
        more = f" and {len(places) - MOST_NAMED:,} more" if places[MOST_NAMED:] else ""
        log.warning("%s: %s%s", finding, ", ".join(places[:MOST_NAMED]), more)
