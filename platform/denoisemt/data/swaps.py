"""Finding a source whose languages are swapped, by comparing it with the job's other sources.

No language is known beforehand. Each side is described by how often it has each run of four
letters, and two sources disagree if the two sides that are most alike go by different names.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

BUCKET_BITS = 18
MIN_RUNS = 97  # less text than this says little about its language
# Close languages, and one language in two domains, differ by less than this factor.
MARGIN = 1.3

Sides = Mapping[str, Sequence[str]]  # a sample of lines for each language
Profile = NDArray[np.float32]


def swap_warnings(sources: Mapping[str, Sides]) -> list[str]:
    """Describe each source that is probably swapped. Of two alone, the later one is blamed."""
    profiles = {key: _profiles(sides) for key, sides in sources.items()}
    disputes = []  # each a suspect, its witness, and what each of them calls the same language
    for first, second in combinations(sources, 2):
        if names := _disagreement(profiles[first], profiles[second]):
            both = [(first, second, *names), (second, first, *names[::-1])]
            # A swap explains it only in a source that also has the other's language.
            disputes += [each for each in both if each[3] in sources[each[0]]]
    warnings = []
    while disputes:
        blame = Counter(suspect for suspect, *_ in disputes)
        suspect = max(reversed(list(sources)), key=lambda key: blame[key])
        _, witness, ours, theirs = next(each for each in disputes if each[0] == suspect)
        undecided = blame[witness] == blame[suspect]
        line = next(filter(str.strip, sources[suspect][ours]))
        warnings.append(
            f"The languages of {suspect} are probably swapped"
            + (f", or else those of {witness}" if undecided else "")
            + f": its {ours} text, such as {line[:60]!r}, looks like the {theirs} of {witness}. "
            "Give its files or columns in the order of its languages"
        )
        disputes = [each for each in disputes if suspect not in each[:2]]
    return warnings


def letter_runs(text: str) -> NDArray[np.uint32]:
    """Return a hash of each run of four letters or gaps, in `BUCKET_BITS` bits."""
    letters = np.frombuffer(re.sub(r"[\W\d_]+", " ", text).encode("utf-32-le"), "<u4")
    # A Chinese, Japanese or Korean character says about as much as three letters.
    letters = np.repeat(letters, np.where(letters >= 0x2E80, 3, 1))
    runs = np.zeros(max(0, len(letters) - 3), np.uint32)
    for start in range(4):
        # This is Knuth's multiplicative hash.
        runs = (runs + letters[start : start + len(runs)]) * np.uint32(2654435761)
    return (runs >> (32 - BUCKET_BITS)).astype(np.uint32)


def _profiles(sides: Sides) -> dict[str, Profile]:
    """Return unit vectors whose dot product is the Bhattacharyya coefficient of two texts."""
    profiles = {}
    for language, lines in sides.items():
        # Case, punctuation, escapes and subword marks tell the tools apart, and not the language.
        text = re.sub(r"&\w+;|@@ ", "", " ".join(line[:300] for line in lines).casefold())
        if len(runs := letter_runs(text)) < MIN_RUNS:
            return {}
        counts = np.bincount(runs, minlength=1 << BUCKET_BITS)
        profiles[language] = np.sqrt(counts / len(runs)).astype(np.float32)
    return profiles


def _disagreement(
    first: Mapping[str, Profile], second: Mapping[str, Profile]
) -> tuple[str, str] | None:
    """Return the two names of the sides that are most alike, if that is clearly a mistake."""
    # Only a language that both have can be the mistake: `ru` may well look like another's `uk`.
    pairs = [(a, b) for a, b in product(first, second) if a in second or b in first]
    likeness = {(a, b): float(first[a] @ second[b]) for a, b in pairs}
    if not (expected := [value for (a, b), value in likeness.items() if a == b]):
        return None
    best = max(likeness, key=lambda names: likeness[names])
    return best if likeness[best] > MARGIN * max(expected) else None
