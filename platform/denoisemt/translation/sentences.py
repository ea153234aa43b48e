"""A sentence as the model is given it, and what must be restored in its translation."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from denoisemt.translation.glossary import Glossary
from denoisemt.translation.numbers import LONE_SYMBOL, QUANTITY, digits_of, with_digits
from denoisemt.translation.spans import CLOSING, END_UPPER, MARKER, OPAQUE, UPPER, tag_name
from denoisemt.translation.stand_ins import StandIns
from denoisemt.translation.words import Range, covered, word_ranges

MOST_DEPTH = 50  # Tags that nest more deeply are kept in order, but not as pairs.


@dataclass(frozen=True)
class Slot:
    """Text that the translation must hold."""

    kind: str  # `number`, `term`, or OPAQUE for a link or a placeholder, which is given as a name
    words: Range  # of the source
    given: str  # what stands there in the source
    final: str  # what must come out

    @property
    def expected(self) -> str:
        """Return what the model should write for it."""
        return self.final if self.kind == "term" else self.given

    @property
    def has_stand_in(self) -> bool:
        is_replaced = self.kind == "number" and digits_of(self.given) != digits_of(self.final)
        return is_replaced or self.kind == OPAQUE


@dataclass
class Markup:
    """A tag, or a pair of tags with those between them."""

    start: int  # among the source's words
    opening: str
    end: int | None = None
    closing: str = ""
    kind: Literal["tag", "capitals", "text"] = "tag"  # Text is a span that was taken out.
    children: list["Markup"] = field(default_factory=list)
    depth: int = 0


@dataclass(frozen=True)
class Sentence:
    text: str
    slots: Sequence[Slot] = ()
    markup: Sequence[Markup] = ()
    restore_case: Callable[[str], str] = str


class _Span(NamedTuple):
    start: int
    end: int
    kind: str  # a marker, `number` or `term`
    final: str


def prepare(
    marked: str,
    spans: Sequence[str],
    stand_ins: StandIns,
    glossary: Glossary | None,
    restore_case: Callable[[str], str],
    *,
    take_out: bool = False,
    symbols: bool = False,
) -> Sentence:
    """Replace a sentence's spans by stand-ins, or with `take_out` leave them out of its text.

    The model is shown a number's sign, currency or unit only with `symbols`.
    """
    bare, markers = _without_tags(marked, spans)
    matches = glossary.find(bare, any_case=restore_case is not str) if glossary else ()
    terms = [_Span(start, end, "term", text) for start, end, text in matches]
    numbers = [_Span(*each.span(), "number", each[0]) for each in _free(QUANTITY, bare, terms)]
    lone = _free(LONE_SYMBOL, bare, [*terms, *numbers])
    terms += [_Span(*each.span(), "term", each[0]) for each in lone]
    used = " ".join([bare, *(term.final for term in terms)]).lower()
    unused = {
        kind: (each for each in ([] if take_out else words) if each.lower() not in used)
        for kind, words in (("number", stand_ins.numbers), (OPAQUE, stand_ins.names))
    }

    text, done = "", 0
    placed: list[_Span] = []  # where each span lies in `text`; one that is left out is empty
    for start, end, kind, final in sorted([*markers, *terms, *numbers], key=lambda s: s[:2]):
        text, done = text + bare[done:start], max(done, end)
        if kind == "number":
            digits = digits_of(final)
            given = digits if stand_ins.copies(digits) else next(unused[kind], "")
            given = given or digits * _is_glued(bare, start, end)
            given = with_digits(final, given) if symbols and given else given
        elif kind == "term":
            given = bare[start:end]
        else:
            given = next(unused[kind], "") if kind in unused else ""
        # A name must not merge with a word beside it, and neither may the words around a gap.
        text += " " * (kind == OPAQUE and text[-1:].isalnum())
        placed.append(_Span(len(text), len(text) + len(given), kind, final))
        text += given + " " * (kind == OPAQUE and bare[end : end + 1].isalnum())
    return _sentence(text + bare[done:], placed, restore_case)


def _sentence(text: str, spans: Sequence[_Span], restore_case: Callable[[str], str]) -> Sentence:
    words = word_ranges(text)
    slots = [
        Slot(kind, covered(words, (start, end)), text[start:end], final)
        for start, end, kind, final in spans
        if start < end
    ]
    left_out = [each for each in spans if each.start == each.end]
    for each in reversed(left_out):  # Close the gap before a punctuation mark.
        if each.kind in ("number", OPAQUE) and text[each.start : each.start + 1] in (*".,;:!?",):
            text = text[: each.start].rstrip() + text[each.start :]
    return Sentence(re.sub(" +", " ", text).strip(), slots, _nested(left_out, words), restore_case)


def _free(pattern: re.Pattern[str], text: str, taken: Sequence[_Span]) -> list[re.Match[str]]:
    return [
        each
        for each in pattern.finditer(text)
        if not any(span.start < each.end() and each.start() < span.end for span in taken)
    ]


def _is_glued(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 1) : start], text[end : end + 1]
    return bool(before.strip(" (") or after.strip(" .,;:!?)"))


def _without_tags(marked: str, spans: Sequence[str]) -> tuple[str, list[_Span]]:
    """Remove every marker but those of links and placeholders, and say where each one was."""
    text, markers, remaining = "", [], iter(spans)
    for part in re.split(f"({MARKER.pattern})", marked):
        if MARKER.fullmatch(part):
            final = "" if part in (UPPER, END_UPPER) else next(remaining)
            markers.append(_Span(len(text), len(text) + (part == OPAQUE), part, final))
            text += OPAQUE * (part == OPAQUE)
        else:
            text += " " * (text[-1:].isdecimal() and part[:1].isdecimal())
            text += part.lstrip(" ") if text[-1:] in ("", " ") else part
    return text, markers


def _nested(spans: Sequence[_Span], words: list[Range]) -> list[Markup]:
    """Pair each closing tag with the nearest opening one of its name. Any other stands alone."""
    flat: list[Markup] = []
    for at, _, kind, text in spans:
        before, _ = covered(words, (at, at))
        if kind in (OPAQUE, "number"):
            flat.append(Markup(before, text, kind="text"))
        elif kind not in (CLOSING, END_UPPER):
            flat.append(Markup(before, text, kind="capitals" if kind == UPPER else "tag"))
        else:
            after = before + (before < len(words) and words[before][0] < at)
            index = next(_openings(flat, text), None)
            if index is None:
                flat.append(Markup(after, "", closing=text))
                continue
            pair = flat[index]
            pair.end, pair.closing, pair.children = after, text, flat[index + 1 :]
            pair.depth = 1 + max((each.depth for each in pair.children), default=0)
            del flat[index + 1 :]
    return flat


def _openings(flat: Sequence[Markup], closing: str) -> Iterator[int]:
    wanted = "tag" if closing else "capitals", tag_name(closing)
    for index, each in reversed([*enumerate(flat)]):
        if each.depth >= MOST_DEPTH:
            return
        if each.end is None and (each.kind, tag_name(each.opening)) == wanted:
            yield index
