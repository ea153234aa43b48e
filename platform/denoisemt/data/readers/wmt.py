"""The XML of WMT's test sets since 2021, which holds the source and all its references."""

from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from denoisemt.data.readers import Row
from denoisemt.data.readers.markup import read_units
from denoisemt.data.readers.selection import Selection


def read_wmt(selection: Selection, more: Sequence[str] = ()) -> Iterator[Row]:
    """Yield each segment in each language, and then once more for each language in `more`.

    Where a segment has too few references, its first is repeated, which changes no score.
    """
    for line, versions in _documents(selection):
        found = selection.indices(tuple(versions), line)
        texts = list(versions.values())
        sides = {
            language: [] if index is None else texts[index]
            for language, index in zip(selection.languages, found, strict=True)
        }
        for number in texts[0][0]:
            lines = {
                language: [each[number] for each in side if each.get(number, "").strip()] or [""]
                for language, side in sides.items()
            }
            row = [each[0] for each in lines.values()]
            further = {language: iter(each[1:]) for language, each in lines.items()}
            yield row + [next(further[language], lines[language][0]) for language in more]


def further_references(selection: Selection) -> tuple[str, ...]:
    """Return a language once for each reference that it has beyond the first."""
    most = Counter[str]()
    for line, versions in _documents(selection):
        counts = [len(each) for each in versions.values()]
        found = zip(selection.languages, selection.indices(tuple(versions), line), strict=True)
        most |= Counter({language: counts[n] - 1 for language, n in found if n is not None})
    return tuple(most.elements())


def _documents(selection: Selection) -> Iterator[tuple[int, dict[str, list[dict[str, str]]]]]:
    """Yield each document's versions by language, the source first, as text by segment id."""
    for line, document, _ in read_units(selection.source, ["doc"]):
        if "testsuite" in document.attrib:  # these have no references, and WMT does not score them
            continue
        if document.find("src") is None:
            raise selection.error(line, "a document has no <src>")
        versions: dict[str, list[dict[str, str]]] = {}
        for version in document.findall("src") + document.findall("ref"):
            segments = _segments(version)
            if len(segments) < len(version.findall(".//seg")):
                raise selection.error(line, "two segments of a document have the same id")
            versions.setdefault(version.get("lang", version.tag), []).append(segments)
        yield line, versions


def _segments(version: Element) -> dict[str, str]:
    return {
        segment.get("id", str(number)).strip(): "".join(segment.itertext())
        for number, segment in enumerate(version.iter("seg"), 1)
    }
