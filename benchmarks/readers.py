"""Measure each reader's processor time and peak memory on short pairs.

    python benchmarks/readers.py SCRATCH [FORMAT ...] [--pairs N ...]

Each file is read in a new process, so that its peak is its own. A million pairs need 300 MB.
"""

import argparse
import json
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.data.settings import ParallelSettings
from denoisemt.data.texts import locate_text

TEXTS = {"de": "Der Zug {n} kommt heute später.", "en": "Train {n} is late today."}
SEGMENT = '<seg id="{n}">%s</seg>\n'

# Each format's start, row and end. A row that has `{text}` is written to a file for each language.
TEMPLATES = {
    "lines": ("", "{text}\n", ""),
    "tsv": ("de\ten\n", "{de}\t{en}\n", ""),
    "codes.tsv": ("", "eng\tdeu\t{en}\t{de}\n", ""),
    "bars": ("", "{de} ||| {en}\n", ""),
    "codes.jsonl": ("", '{{"src_lang": "en", "src": "{en}", "tgt": "{de}"}}\n', ""),
    "tags": ("<url>a</url>\n", "{text}\n", ""),
    "sgm": ('<srcset><doc docid="a">\n', SEGMENT % "{text}", "</doc></srcset>\n"),
    "iwslt.xml": ("<mteval><srcset><doc>\n", SEGMENT % "{text}", "</doc></srcset></mteval>\n"),
    "wmt.xml": (
        "<dataset>\n",
        f'<doc><src lang="de">{SEGMENT % "{de}"}</src>'
        f'<ref lang="en">{SEGMENT % "{en}"}</ref></doc>',
        "</dataset>\n",
    ),
    "tmx": (
        "<tmx><body>\n",
        '<tu><tuv lang="de"><seg>{de}</seg></tuv><tuv lang="en"><seg>{en}</seg></tuv></tu>\n',
        "</body></tmx>\n",
    ),
    "xlf": (
        '<xliff><file source-language="en" target-language="de"><body>\n',
        "<trans-unit><source>{en}</source><target>{de}</target></trans-unit>\n",
        "</body></file></xliff>\n",
    ),
    "po": ('msgid ""\nmsgstr "Language: de"\n', 'msgid "{en}"\nmsgstr "{de}"\n\n', ""),
}


def write_text(kind: str, folder: Path, pairs: int) -> list[str]:
    start, row, end = TEMPLATES[kind]
    names = {key: f"{key}.{kind}" for key in TEXTS} if "{text}" in row else {"de": f"a.{kind}"}
    for language, name in names.items():
        with (folder / name).open("w", encoding="utf-8") as file:
            file.write(start)
            for n in range(pairs):
                texts = {key: text.format(n=n) for key, text in TEXTS.items()}
                file.write(row.format(n=n, text=texts[language], **texts))
            file.write(end)
    return list(names.values())


def write_archive(folder: Path, pairs: int) -> list[str]:
    names = write_text("lines", folder, pairs)
    with tarfile.open(folder / "a.tgz", "w:gz", compresslevel=1) as archive:
        for name in names:
            archive.add(folder / name, name)
    return [f"a.tgz/{name}" for name in names]


def write_arrow(folder: Path, pairs: int) -> list[str]:
    import pyarrow

    schema = pyarrow.schema([(key, pyarrow.string()) for key in TEXTS])
    with pyarrow.ipc.new_stream(str(folder / "a.arrow"), schema) as writer:
        for start in range(0, pairs, 1000):
            sides = [[text.format(n=start + n) for n in range(1000)] for text in TEXTS.values()]
            writer.write_batch(pyarrow.record_batch(sides, schema))
    return ["a.arrow"]


WRITERS: dict[str, Callable[[Path, int], list[str]]] = {
    **{kind: partial(write_text, kind) for kind in TEMPLATES},
    "tgz": write_archive,
    "arrow": write_arrow,
}


def read(folder: Path, names: list[str]) -> dict[str, float | str]:
    entry = ParallelSettings(("de", "en"), names[0] if len(names) == 1 else (names[0], names[1]))
    began, result = time.process_time(), {}
    try:
        result["pairs"] = sum(1 for _ in locate_text(entry, "train", str(folder), folder).rows())
    except InputError as error:
        result["refused"] = str(error).partition(": ")[2]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return result | {"seconds": round(time.process_time() - began, 2), "MB": round(peak)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("formats", nargs="*", default=list(WRITERS))
    parser.add_argument("--pairs", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--read", nargs="+", help="Read these files in SCRATCH, in this process.")
    arguments = parser.parse_args()
    if arguments.read:
        print(json.dumps(read(arguments.scratch, arguments.read)))
        return
    for kind in arguments.formats:
        for pairs in arguments.pairs:
            with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
                names = WRITERS[kind](Path(folder), pairs)
                print(f"{kind:12}", end="", flush=True)
                subprocess.run([sys.executable, __file__, folder, "--read", *names], check=True)


if __name__ == "__main__":
    main()
