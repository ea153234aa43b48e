"""Finding, from a word alignment, where a place or a run of source words lies in a translation."""

from collections.abc import Sequence

from denoisemt.translation.alignment import Link
from denoisemt.translation.words import Range


def gap_for(
    source_gap: int, links: Sequence[Link], text: str, words: Sequence[Range], within: Range
) -> int:
    """Return the gap between words that has most of the earlier source words before it."""
    first, last = within
    best, best_score, score = first, -float("inf"), 0.0
    for gap in range(first, last + 1):
        if gap > first:
            link = links[gap - 1]
            score += _weight(link) * (1 if link.source < source_gap else -1)
        # Where words have changed places, stay beside those that were neighbours in the source.
        beside = (gap > 0 and links[gap - 1].source == source_gap - 1) + (
            gap < len(links) and links[gap].source == source_gap
        )
        total = score + beside - 100 * (not _is_open(gap, text, words))
        if total > best_score:
            best, best_score = gap, total
    return best


def run_for(source: Range, links: Sequence[Link], free: Sequence[bool]) -> Range | None:
    """Return the run of free words that is most linked to the source words, and least to others."""
    best, best_score, start, score = None, 0.0, 0, 0.0
    for index, (link, is_free) in enumerate(zip(links, free, strict=True)):
        if score <= 0:
            start, score = index, 0.0
        inside = source[0] <= link.source < source[1]
        score = score + _weight(link) * (1 if inside else -1) if is_free else 0.0
        if score > best_score:
            best, best_score = (start, index + 1), score
    return best


def _weight(link: Link) -> float:
    return min(1.0, 0.2 + link.strength / 3)


def _is_open(gap: int, text: str, words: Sequence[Range]) -> bool:
    """Nothing goes inside `T-shirt` or `l'eau`, or after a sentence's last punctuation mark."""
    if not 0 < gap < len(words):
        return not gap or text[words[-1][0]].isalnum()
    (before, end), (start, after) = words[gap - 1], words[gap]
    if end < start or (text[before].isalnum() and text[start].isalnum()):
        return True
    return text[before].isalnum() and not text[after : after + 1].isalnum()
