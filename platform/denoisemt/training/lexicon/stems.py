"""Unsupervised stemming: two words share a stem if many other stems take both their endings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

SHORTEST_STEM = 3
LONGEST_ENDING = 4
MIN_SUPPORT = 25  # how many stems must take both of two endings


def roots(spellings: Sequence[str]) -> list[int]:
    """Return the index of each word's most frequent form. `spellings` are sorted by frequency."""
    forms: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for number, word in enumerate(spellings):
        if word.isalpha():
            for cut in range(max(SHORTEST_STEM, len(word) - LONGEST_ENDING), len(word) + 1):
                forms[word[:cut]].append((word[cut:], number))

    alternations: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
    for each in forms.values():
        for (ending, one), (other_ending, other) in combinations(sorted(each), 2):
            if ending[:1] != other_ending[:1]:  # else they have a longer stem, counted there
                alternations[ending, other_ending].append(sorted((one, other)))

    parents: dict[int, int] = {}
    for pairs in sorted(alternations.values(), key=len, reverse=True):
        if len(pairs) >= MIN_SUPPORT:
            for commoner, rarer in pairs:
                parents.setdefault(rarer, commoner)
    found: list[int] = []
    for number in range(len(spellings)):
        found.append(found[parents[number]] if number in parents else number)
    return found
