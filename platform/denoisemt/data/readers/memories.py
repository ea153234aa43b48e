"""TMX and XLIFF 1.2 and 2, the exchange formats of translation tools."""

import re
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

from denoisemt.data.readers import Row
from denoisemt.data.readers.markup import read_units
from denoisemt.data.readers.selection import Selection

# These stand for the original document's formatting codes, not its text.
CODES = {"bpt", "ept", "ph", "it", "ut", "x", "bx", "ex", "sc", "ec"}
# How a code says that it is a line break or a tab: in HTML, RTF, an escape, or a type.
_BREAK = re.compile(
    r"<(\w+:)?(br|tab|/?p)\b|\\(n|t|line|par|tab)\b|^(x-|xlf:)?(lb|br|tab|line_?break)$|^\s+$", re.I
)
_BETWEEN_WORDS = re.compile(r"(?<=[^\s\0])\0+(?=[^\s\0])")
_SENTENCE = ".//mrk[@mtype='seg']"
_UNTRANSLATED = ("new", "needs-translation", "initial")


def read_tmx(selection: Selection) -> Iterator[Row]:
    for line, unit, _ in read_units(selection.source, ["tu"]):
        variants: dict[str, str] = {}
        for variant in unit.iter("tuv"):
            code = variant.get("xml:lang") or variant.get("lang", "")  # TMX 1.1 has `lang`
            text = "".join(_text(segment, {}) for segment in variant.iter("seg"))
            variants.setdefault(code, text)  # later ones are alternatives
        codes = tuple(sorted(variants))
        yield selection.row(codes, [variants[code] for code in codes], line)


def read_xliff(selection: Selection) -> Iterator[Row]:
    for line, unit, context in read_units(selection.source, ["trans-unit", "unit"]):
        marks = context | unit.attrib  # a unit inherits those of its groups
        if marks.get("translate") == "no" or marks.get("restype") == "x-gettext-domain-header":
            continue
        originals = {data.get("id", ""): data.text or "" for data in unit.iter("data")}
        for segment in unit.findall("segment") if unit.tag == "unit" else [unit]:
            source, target = (_child(segment, tag) for tag in ("source", "target"))
            codes = (
                context.get("source-language") or context.get("srcLang") or source.get("xml:lang"),
                context.get("target-language") or context.get("trgLang") or target.get("xml:lang"),
            )
            labels = selection.labels(codes, ("source", "target"))
            untranslated = target.get("state", segment.get("state")) in _UNTRANSLATED
            # Such a target holds part of a neighbour's translation, or lacks part of its own.
            shifted = target.get("equiv-trans") == "no" or marks.get("merged-trans") == "yes"
            whole = _text(source, originals), _text(target, originals)
            for text, translation in _sentences_if_unfinished(segment, target) or [whole]:
                # Tools fill a target that is still to be translated with a copy of its source.
                unusable = shifted or (untranslated and text == translation)
                yield selection.row(labels, (text, "" if unusable else translation), line)


def _sentences_if_unfinished(unit: Element, target: Element) -> list[tuple[str, str]]:
    """Return the sentences that XLIFF 1.2 marks in a unit, if only some have been translated."""
    sources, targets = (
        {mark.get("mid", n): _text(mark, {}) for n, mark in enumerate(side.iterfind(_SENTENCE))}
        for side in (_child(unit, "seg-source"), target)
    )
    pairs = [(text, targets.get(key, "")) for key, text in sources.items()]
    unfinished = any(translation.strip() in ("", text.strip()) for text, translation in pairs)
    return pairs if targets and unfinished else []


def _child(parent: Element, tag: str) -> Element:
    return next(parent.iterfind(tag), Element(tag))


def _text(segment: Element, originals: Mapping[str, str]) -> str:
    """Return a segment without its codes. One that breaks a line between words gives a space."""
    if not len(segment):
        return segment.text or ""
    return _BETWEEN_WORDS.sub(" ", "".join(_pieces(segment, originals))).replace("\0", "")


def _pieces(element: Element, originals: Mapping[str, str]) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag in CODES:
            original = originals.get(child.get("dataRef", ""), "")
            if any(map(_BREAK.search, [*child.itertext(), *child.attrib.values(), original])):
                yield "\0"
        elif child.tag == "cp":  # a control character, which XML cannot hold
            yield "\0"
        else:
            yield from _pieces(child, originals)
        yield child.tail or ""
