"""Noticing text that another tool has already tokenized, or split into subwords."""

import re
from collections.abc import Sequence

_SUBWORD = re.compile(r"\w@@ |(^| )▁\w| ##\w")
# French puts a space before other marks, but no language does before these.
_STOP = re.compile(r"(?<=[^\s.]) ?[.,](?= |$)|(?<=\S) ?[。，]")
MIN_STOPS = 5


def has_subwords(lines: Sequence[str]) -> bool:
    return sum(bool(_SUBWORD.search(line)) for line in lines) > len(lines) / 10


def is_tokenized(lines: Sequence[str]) -> bool:
    """Return whether nearly all full stops and commas stand apart from the word before."""
    stops = [stop for line in lines for stop in _STOP.findall(line)]
    return len(stops) >= MIN_STOPS and sum(stop[0] == " " for stop in stops) > 0.8 * len(stops)
