"""Line-aligned text: line i of one file translates line i of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from denoisemt.corpus.settings import Shard
from denoisemt.corpus.sources import Source
from denoisemt.errors import InputError
from denoisemt.text.lines import blank_lines_hint, read_lines


def read_pairs(first: Source, second: Source, shard: Shard = (1, 1)) -> Iterator[tuple[str, str]]:
    counts = [0, 0]
    sides = (read_lines(source.path, source.name) for source in (first, second))
    for left, right in zip_longest(*sides):
        counts[0] += left is not None
        counts[1] += right is not None
        if counts[0] == counts[1] and (counts[0] - shard[0]) % shard[1] == 0:
            yield left, right
    if counts[0] != counts[1]:
        longer = first if counts[0] > counts[1] else second
        raise InputError(
            f"the sides are not aligned: {first.name} has {counts[0]} lines, "
            f"but {second.name} has {counts[1]}"
            + blank_lines_hint(read_lines(longer.path, longer.name))
        )
    if not counts[0]:
        raise InputError(f"{first.name} and {second.name} are empty")
    if counts[0] < shard[0]:
        raise InputError(f"{first.name}: shard {shard[0]}/{shard[1]} has no lines")
