"""Recognising a file's format by its start or its name, and refusing those that are not read."""

import re
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.sources import Source, remembered

ONE_LANGUAGE = {"mteval": "IWSLT's XML", "sgml": "SGML", "tags": "IWSLT's train.tags"}

# Most of the field's files have no telling name: `.xml` is several formats, and `.de` any.
_ROOT = r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?"
_SEGMENTS = rf"(?=.*<seg){_ROOT}(srcset|refset|tstset|doc|seg)[\s>/]"
_BY_START = {
    "po": r'(?:\s|#[^\n]*)*+(msgid|msgctxt|domain\s*"[^"]*"\s*msgid)\s*"',
    "tmx": rf"{_ROOT}tmx[\s>/]",
    "xliff": rf"{_ROOT}xliff[\s>/]",
    "wmt": rf"(?=\s*<\?xml|.*<doc){_ROOT}dataset[\s>/]",
    "mteval": rf"{_ROOT}mteval[\s>/]|(?=\s*<\?xml){_SEGMENTS}",
    "sgml": _SEGMENTS,
    "tags": r"\s*(<doc\s[^<>]*>|<(url|talkid|keywords)>[^\n]*</\2>)\s*\n",
}
_BY_MAGIC = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "arrow"}
_BY_SUFFIX = {".tab": "tsv", ".jsonl": "json", ".ndjson": "json", ".xlf": "xliff"}
_BY_SUFFIX |= {f".{x}": x for x in ("tsv", "csv", "json", "parquet", "arrow", "tmx", "xliff")}

_EXPORT = "export it as TMX, or as a CSV with a column for each language"
# Each pattern is matched against a file's suffix, a space and its first bytes.
_NOT_READ = {
    rb"\.(xls[xmb]?|f?ods|numbers) ": "workbooks are not read; save the sheet as CSV UTF-8",
    rb"\.(docx|odt|rtf|pdf|epub) |\S* (%PDF-|\xd0\xcf\x11\xe0)": (
        "documents are not read; save the text as UTF-8, one sentence to a line"
    ),
    rb"\.(srt|vtt) ": "subtitles are not read, as their cues are not aligned; align them first",
    rb"\.(sdltm|tbx) |\S* SQLite format 3\0": f"databases and termbases are not read; {_EXPORT}",
    rb"\S* \xde\x12\x04\x95": "compiled catalogues are not read; make a .po of it with msgunfmt",
    rb"\.(pkl|pickle) ": "pickles are never loaded; save the table as Parquet or CSV",
    rb"\.7z |\S* Rar!\x1a": "7z and RAR archives are not read; unpack it",
    rb"\S* (PK\x03\x04|\x1f\x8b)": "it is packed, but its name does not say so; restore its suffix",
}


def format_of(source: Source, cache: Path) -> str:
    """Return the name of the file's format, or "" for lines that may or may not be a table."""
    # Finding a member may take a pass over its archive.
    return remembered([source], "format", lambda: _detect(source), cache)


def _detect(source: Source) -> str:
    head, by_suffix = source.head(1 << 16), _BY_SUFFIX.get(source.suffix, "")
    for pattern, advice in _NOT_READ.items():
        if re.match(pattern, f"{source.suffix} ".encode() + head):
            raise InputError(f"{source.name}: {advice}")
    # Markup is ASCII in every encoding, once UTF-16's zeros and any byte-order mark are dropped.
    start = head.replace(b"\0", b"").decode("ascii", "ignore")
    found = [kind for magic, kind in _BY_MAGIC.items() if head.startswith(magic)]
    found += [kind for kind, pattern in _BY_START.items() if re.match(f"(?is){pattern}", start)]
    if not found and start.lstrip().startswith("<?xml") and by_suffix not in ("tmx", "xliff"):
        raise InputError(f"{source.name}: this kind of XML is not read; {_EXPORT}")
    return found[0] if found else by_suffix
