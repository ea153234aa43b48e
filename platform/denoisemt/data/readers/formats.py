"""Recognising a file's format by its start or its name, and refusing those that are not read."""

import re
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.sources import Source, remembered

HEAD_BYTES = 1 << 16
BY_SUFFIX = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".tmx": "tmx",
    ".xlf": "xliff",
    ".xliff": "xliff",
}
# Most of the field's files have no telling name: `.xml` is several formats, `.de` any.
BY_ROOT = {"tmx": "tmx", "xliff": "xliff", "dataset": "wmt", "mteval": "mteval"}
ONE_LANGUAGE = {"mteval": "IWSLT's XML", "sgml": "SGML", "tags": "IWSLT's train.tags"}
_MAGIC = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "arrow"}
_ROOT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?([\w-]+)[\s>/]",
    re.DOTALL | re.IGNORECASE,
)
_TALK = re.compile(r"\s*(<doc\s[^<>]*>|<(url|talkid|keywords)>.*</\2>)\s*\n")
_CATALOGUE = re.compile(r'(?:\s|#.*)*+(msgid|msgctxt|domain\s*"[^"]*"\s*msgid)\s*"')

_EXPORT = "export it as TMX, or as a CSV with a column for each language"
# The suffixes and first bytes of formats that are not read, and the way out of each.
UNREAD: dict[str, tuple[str | bytes, ...]] = {
    "workbooks are not read; save the sheet as CSV UTF-8": (
        *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".fods", ".numbers"),
    ),
    "documents are not read; save the text as UTF-8, one sentence to a line": (
        *(".docx", ".odt", ".rtf", ".pdf", ".epub", b"%PDF-", b"\xd0\xcf\x11\xe0"),
    ),
    "subtitles are not read, as their cues are not aligned sentences; align them first": (
        *(".srt", ".vtt"),
    ),
    f"databases and termbases are not read; {_EXPORT}": (".sdltm", ".tbx", b"SQLite format 3\0"),
    "compiled catalogues are not read; make a .po of it with msgunfmt": (b"\xde\x12\x04\x95",),
    "pickles are never loaded; save the table as Parquet or CSV": (".pkl", ".pickle"),
    "7z and RAR archives are not read; unpack it": (".7z", b"Rar!\x1a"),
    "it is compressed or a workbook, but its name does not say so; restore its suffix": (
        *(b"PK\3\4", b"\x1f\x8b"),
    ),
}


def format_of(source: Source, cache: Path) -> str:
    """Return the name of the file's format, or "" for lines that may or may not be a table."""
    if source.member:  # finding it may take a pass over the archive
        return remembered([source], "format", lambda: _detect(source), cache)
    return _detect(source)


def _detect(source: Source) -> str:
    with source.open() as file:
        head = file.read(HEAD_BYTES)
    for advice, marks in UNREAD.items():
        if source.suffix in marks or head.startswith(
            (*(m for m in marks if isinstance(m, bytes)),)
        ):
            raise InputError(f"{source.name}: {advice}")
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            return kind
    # Markup is ASCII in every encoding, once UTF-16's zeros and any byte-order mark are dropped.
    start = head.replace(b"\0", b"").decode("ascii", "ignore")
    if _CATALOGUE.match(start):
        return "po"
    root = found[1].lower() if (found := _ROOT.match(start)) else ""
    declared = start.lstrip().startswith("<?xml")
    if root in BY_ROOT and (declared or root != "dataset" or "<doc" in start):
        return BY_ROOT[root]
    if root in ("srcset", "refset", "tstset", "doc", "seg") and "<seg" in start.lower():
        return "mteval" if declared else "sgml"
    if _TALK.match(start):
        return "tags"
    if declared and source.suffix not in (".tmx", ".xlf", ".xliff"):
        raise InputError(f"{source.name}: XML whose root is <{root}> is not read; {_EXPORT}")
    return BY_SUFFIX.get(source.suffix, "")
