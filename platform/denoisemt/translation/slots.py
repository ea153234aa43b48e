"""Making a translation hold each number, stand-in and term exactly once."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from denoisemt.translation.alignment import Link
from denoisemt.translation.numbers import (
    NUMBER,
    QUANTITY,
    digits_of,
    symbols_of,
    with_digits,
    with_symbols,
)
from denoisemt.translation.positions import gap_for, run_for
from denoisemt.translation.sentences import Sentence, Slot
from denoisemt.translation.words import Range, word_ranges

LEAST_STRENGTH = 1.0  # in nats; a word with a weaker link is not taken for a slot's translation
NEIGHBOUR_SHARE = 0.5  # of the strongest link, which a word beside it needs to be replaced too


class Filled(NamedTuple):
    sentence: Sentence
    text: str
    places: list[Range]  # the characters of each slot
    forced: list[int]  # the slots that the model did not write by itself


def fill(sentence: Sentence, text: str, links: Sequence[Link] | None) -> Filled | None:
    """Correct a translation. Return None if that needs `links`, and there are none."""
    if not (slots := sentence.slots):
        return Filled(sentence, text, [], [])
    words = word_ranges(text)
    taken, repeats = _find_all(slots, text)
    missing = [index for index in range(len(slots)) if index not in taken]
    edits = [(place, index, text[slice(*place)]) for index, place in taken.items()]

    def is_free(place: Range) -> bool:
        return not any(start < place[1] and place[0] < end for (start, end), *_ in edits)

    # A number that the source does not have is most likely one that was copied wrongly.
    numbers = [index for index in missing if slots[index].kind == "number"]
    strays = [each.span() for each in NUMBER.finditer(text) if is_free(each.span())]
    wrong = dict(zip(numbers, strays, strict=True)) if len(numbers) == len(strays) else {}
    for index in missing:
        slot = slots[index]
        copied = [*filter(is_free, _words(slot.given, text))] if slot.kind == "term" else []
        if index in wrong and _is_small(text[slice(*wrong[index])]) <= _is_small(slot.given):
            copied = [*filter(is_free, [with_symbols(text, wrong[index], slot.final)])]
        if copied:
            place = copied[0]
        elif links is None:
            return None
        elif run := _translation_of(slot, [*map(is_free, words)], links, text, words):
            first, last = words[run[0]][0], words[run[1] - 1][1]
            whole = [(a, b) for a, b in strays if a < last and first < b and is_free((a, b))]
            place = min([first, *(a for a, _ in whole)]), max([last, *(b for _, b in whole)])
        else:
            gap = gap_for(slot.words[0], links, text, words, (0, len(words)))
            end = words[gap - 1][1] if gap else 0
            end = next((stop for (start, stop), *_ in edits if start < end < stop), end)
            place = end, end
        edits.append((place, index, slot.expected))
    for place in repeats:
        if is_free(place):
            edits.append((place, -1, ""))

    result, done, places = "", 0, [(0, 0)] * len(slots)
    for (start, end), index, written in sorted(edits):
        result, done = result + text[done:start], end
        if index < 0:
            result = result.removesuffix(" ")
            continue
        result += " " * (start == end and bool(result.strip()) and not result.endswith(" "))
        places[index] = len(result), len(result) + len(written)
        result += written + " " * (start == end and text[end : end + 1].isalnum())
    return Filled(sentence, result + text[done:], places, missing)


def find_again(slots: Sequence[Slot], text: str) -> list[Range] | None:
    """Return the place of each slot in a rewritten translation, if it has each of them once."""
    taken, repeats = _find_all(slots, text)
    return None if repeats or len(taken) < len(slots) else [taken[n] for n in range(len(slots))]


def final_text(slot: Slot, written: str) -> str:
    """A number that the model has copied keeps the notation that the model gave it."""
    if slot.kind != "number" or not QUANTITY.fullmatch(written):
        return slot.final
    frame = written if symbols_of(written) == symbols_of(slot.final) else slot.final
    return with_digits(frame, digits_of(slot.final if slot.has_stand_in else written))


def _find_all(slots: Sequence[Slot], text: str) -> tuple[dict[int, Range], list[Range]]:
    """Return the places of the slots that the model wrote, and the places of any repeats."""
    taken: dict[int, Range] = {}
    used = bytearray(len(text))
    ordered = sorted(enumerate(slots), key=lambda each: -len(each[1].expected))
    numbers = [(index, slot) for index, slot in ordered if slot.kind == "number"]
    matches = [
        (index, (_numbers if slot.kind == "number" else _words)(slot.expected, text))
        for index, slot in ordered
    ]
    # The numbers of a date may be joined in the translation: `1. 5.` becomes `1.5.`.
    joined = [(index, _numbers(slot.given, text, whole=False)) for index, slot in numbers]
    for index, places in matches + joined * (len(numbers) > 1):
        for start, end in places:
            if slots[index].kind == "number":
                wide = with_symbols(text, (start, end), slots[index].final)
                start, end = (start, end) if any(used[slice(*wide)]) else wide
            if index not in taken and not any(used[start:end]):
                taken[index], used[start:end] = (start, end), b"\1" * (end - start)
    # A term, or a small number, may also be the translation of another word.
    repeats = {
        with_symbols(text, (start, end), slot.final if slot.kind == "number" else "")
        for index, places in matches
        if (slot := slots[index]).kind != "term"
        if slot.has_stand_in or not _is_small(slot.given)
        for start, end in places
        if not any(used[start:end])
    }
    return taken, sorted(repeats)


def _is_small(number: str) -> bool:
    """Say whether a number is one of those that are often spelled out."""
    return len(digits := digits_of(number)) < 3 and int(digits) <= 12


def _numbers(wanted: str, text: str, *, whole: bool = True) -> list[Range]:
    """Find the same groups of digits, in any script and with any separator."""
    digits = r"(?: ?[.,:] ?|\s)".join(re.findall(r"\d+", _ascii_digits(digits_of(wanted))))
    pattern = rf"(?<!\d[.,:]){digits}(?![.,:]\d)" if whole else digits
    found = re.finditer(rf"(?<!\d)(?<!&#){pattern}(?!\d)", _ascii_digits(text))
    return [each.span() for each in found]


def _words(wanted: str, text: str) -> list[Range]:
    words = word_ranges(text)
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    found = (each.span() for each in re.finditer(re.escape(wanted), text, re.IGNORECASE))
    return [(start, end) for start, end in found if start in starts and end in ends]


def _ascii_digits(text: str) -> str:
    return re.sub(r"[^\D0-9]", lambda found: str(unicodedata.decimal(found[0])), text)


def _translation_of(
    slot: Slot, free: Sequence[bool], links: Sequence[Link], text: str, words: list[Range]
) -> Range | None:
    """Return the run of words that the model wrote for a slot."""
    scores = [
        link.strength * (link.source in range(*slot.words) and is_free and text[start].isalnum())
        for link, is_free, (start, _) in zip(links, free, words, strict=True)
    ]
    least = max(LEAST_STRENGTH, NEIGHBOUR_SHARE * max(scores, default=0))
    return run_for(slot.words, links, [each >= least for each in scores])
