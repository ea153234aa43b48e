"""XML that holds several languages: TMX, XLIFF 1.2 and 2, and WMT's test sets since 2021."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any
from xml.etree import ElementTree

from denoisemt.data.readers import Labels, Unit
from denoisemt.data.readers.selection import Picked
from denoisemt.data.sources import Source

MAX_UNIT_BYTES = 20_000_000
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These stand for the original document's formatting codes, not its text.
CODES = {"bpt", "ept", "ph", "it", "ut", "x", "bx", "ex", "sc", "ec"}
# How a code says that it is a line break or a tab: in HTML, RTF, an escape, or a type.
_BREAK = re.compile(
    r"<(\w+:)?(br|tab|/?p)\b|\\(n|t|line|par|tab)\b|^(x-|xlf:)?(lb|br|tab|line_?break)$|^\s+$", re.I
)
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w+;|#?\w*\Z)")  # a block may end inside an entity
_UNTRANSLATED = ("new", "needs-translation", "initial")

Element = Any  # lxml's
_ABSENT = ElementTree.Element("absent")


def read_elements(source: Source, *tags: str, lenient: bool = False) -> Iterator[Element]:
    """Stream the elements with these tags. `lenient` takes a bare `&` for text."""
    from lxml import etree  # a translate-only install reads other glossaries without it

    options = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
    parser = etree.XMLPullParser(tag=[f"{{*}}{tag}" for tag in tags], **options)
    line = pending = 0
    with source.open() as file:
        try:
            for block in chain(iter(lambda: file.read(1 << 16), b""), [b""]):
                # Only a proper writer makes CDATA or UTF-16.
                lenient = lenient and b"<![CDATA[" not in block and b"\0" not in block
                parser.feed(_BARE_AMPERSAND.sub(b"&amp;", block) if lenient else block)
                for fault in parser.feed_error_log.filter_from_fatals():  # an undefined entity
                    raise source.error(fault.line, f"not valid XML: {fault.message}")
                if not block:
                    parser.close()
                pending += len(block)
                for _, element in parser.read_events():
                    declared = None if line else element.getroottree().docinfo.internalDTD
                    line, pending = element.sourceline, 0
                    for entity in (declared and declared.entities()) or element.iter(etree.Entity):
                        raise source.error(line, not_expanded(entity.name))
                    yield element
                    for each in (element, *element.iterancestors()):  # free what has been read
                        while each.getprevious() is not None:
                            del each.getparent()[0]
                if pending > MAX_UNIT_BYTES:
                    cause = f"a unit is over the limit of {MAX_UNIT_BYTES:,} bytes"
                    raise source.error(line or 1, cause)
        except etree.XMLSyntaxError as error:
            raise source.error(error.lineno or 1, f"not valid XML: {error.msg}") from error


def not_expanded(entity: str) -> str:
    return f"the entity {entity} is not expanded; write out its text"


def inherited(element: Element) -> dict[str, str]:
    """Return an element's attributes, and those of the elements around it."""
    outermost_first = reversed([element, *element.iterancestors()])
    return {key: value for each in outermost_first for key, value in each.items()}


def bilingual(codes: tuple[str | None, ...], roles: Labels, chosen: Labels | None) -> Labels:
    """Label a bilingual file's sides by its codes, or by their roles if `columns` has those."""
    if chosen and set(chosen) <= set(roles):
        return roles
    return tuple(code or role for code, role in zip(codes, roles, strict=True))


def read_tmx(source: Source) -> Iterator[Unit]:
    for unit in read_elements(source, "tu"):
        variants: dict[str, str] = {}
        for variant in unit.iter("{*}tuv"):
            code = variant.get(XML_LANG) or variant.get("lang", "")  # TMX 1.1 has `lang`
            text = "".join(_text(segment, {}) for segment in variant.iter("{*}seg"))
            variants.setdefault(code, text)  # later ones are alternatives
        yield unit.sourceline, tuple(variants), [*variants.values()]


def read_xliff(file: Source, chosen: Labels | None) -> Iterator[Unit]:
    for unit in read_elements(file, "trans-unit", "unit"):
        marks = inherited(unit)
        if marks.get("translate") == "no" or marks.get("restype") == "x-gettext-domain-header":
            continue
        originals = {data.get("id", ""): data.text or "" for data in unit.iter("{*}data")}
        for segment in [unit] if unit.tag.endswith("trans-unit") else unit.iter("{*}segment"):
            source, target = _child(segment, "source"), _child(segment, "target")
            codes = (
                marks.get("source-language") or marks.get("srcLang") or source.get(XML_LANG),
                marks.get("target-language") or marks.get("trgLang") or target.get(XML_LANG),
            )
            labels = bilingual(codes, ("source", "target"), chosen)
            untranslated = target.get("state", segment.get("state")) in _UNTRANSLATED
            # Such a target holds part of a neighbour's translation, or lacks part of its own.
            shifted = target.get("equiv-trans") == "no" or marks.get("merged-trans") == "yes"
            whole = _text(source, originals), _text(target, originals)
            for text, translation in _sentences_if_unfinished(segment, target) or [whole]:
                # Tools fill a target that is still to be translated with a copy of its source.
                unusable = shifted or (untranslated and text == translation)
                yield unit.sourceline, labels, (text, "" if unusable else translation)


def _sentences_if_unfinished(unit: Element, target: Element) -> list[tuple[str, str]]:
    """Return the sentences that XLIFF 1.2 marks in a unit, if only some have been translated."""

    def sentences(side: Element) -> dict[str | int, str]:
        marks = (mark for mark in side.iter("{*}mrk") if mark.get("mtype") == "seg")
        return {mark.get("mid", n): _text(mark, {}) for n, mark in enumerate(marks)}

    if not (targets := sentences(target)):
        return []
    pairs = [(x, targets.get(key, "")) for key, x in sentences(_child(unit, "seg-source")).items()]
    return pairs if any(second.strip() in ("", first.strip()) for first, second in pairs) else []


def _child(parent: Element, tag: str) -> Element:
    return next(parent.iterchildren(f"{{*}}{tag}"), _ABSENT)


def _text(segment: Element, originals: Mapping[str, str]) -> str:
    """Return a segment without its codes. One that breaks a line between words gives a space."""
    if not len(segment):
        return segment.text or ""
    marked = "".join(_pieces(segment, originals))
    return re.sub(r"(?<=[^\s\0])\0+(?=[^\s\0])", " ", marked).replace("\0", "")


def _pieces(element: Element, originals: Mapping[str, str]) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if (tag := child.tag.rpartition("}")[2]) in CODES:
            original = originals.get(child.get("dataRef", ""), "")
            yield "\0" * any(map(_BREAK.search, [*child.itertext(), *child.values(), original]))
        else:  # `cp` is a control character, which XML cannot hold
            yield from "\0" if tag == "cp" else _pieces(child, originals)
        yield child.tail or ""


def read_wmt(source: Source) -> Iterator[Unit]:
    """Yield each segment of the source. A cell is the list of a language's references."""
    for document in read_elements(source, "doc"):
        if "testsuite" in document.attrib:  # these have no references, and WMT does not score them
            continue
        if not (originals := document.findall("{*}src")):
            raise source.error(document.sourceline, "a document has no <src>")
        versions: dict[str, list[dict[str, str]]] = {}
        for version in originals + document.findall("{*}ref"):
            segments = [*enumerate(version.iter("{*}seg"), 1)]
            texts = {seg.get("id", str(n)).strip(): "".join(seg.itertext()) for n, seg in segments}
            if len(texts) < len(segments):
                raise source.error(version.sourceline, "two segments have the same id")
            versions.setdefault(version.get("lang", version.tag), []).append(texts)
        for key in next(iter(versions.values()))[0]:
            cells = [[x[key] for x in each if x.get(key, "").strip()] for each in versions.values()]
            yield document.sourceline, tuple(versions), cells


def spread_references(rows: Picked, languages: Labels) -> Picked:
    """Give a language that is listed again its next reference, or else its first once more."""
    order = [(languages.index(x), languages[:n].count(x)) for n, x in enumerate(languages)]
    for place, cells in rows:
        yield place, [(cells[side][n:] or cells[side] or [""])[0] for side, n in order]
