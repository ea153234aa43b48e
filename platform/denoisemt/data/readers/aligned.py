"""Line-aligned text: line i of one file translates line i of the other."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from denoisemt.base.errors import InputError
from denoisemt.data.lines import blank_lines_hint, read_lines
from denoisemt.data.readers import Row
from denoisemt.data.sources import Source


def read_aligned(sources: Sequence[Source]) -> Iterator[Row]:
    sides = [read_lines(source.path, source.name) for source in sources]
    for done, row in enumerate(zip_longest(*sides)):
        if None in row:
            counts = [
                done + (line is not None) + sum(1 for _ in side)
                for line, side in zip(row, sides, strict=True)
            ]
            other = next(index for index, count in enumerate(counts) if count != counts[0])
            longer = sources[0 if counts[0] > counts[other] else other]
            raise InputError(
                f"the sides are not aligned: {sources[0].name} has {counts[0]} lines, "
                f"but {sources[other].name} has {counts[other]}"
                + blank_lines_hint(read_lines(longer.path, longer.name))
            )
        yield row
