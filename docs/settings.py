"""Writes the tables of settings.md from the code: `make settings`. Its opening is kept."""

import typing
from collections.abc import Iterator
from dataclasses import Field, fields, replace
from pathlib import Path
from typing import Any

from denoisemt.base.settings.document import Document
from denoisemt.base.settings.fields import flatten
from denoisemt.cluster.resources import Allotment
from denoisemt.data.size import TextSize
from denoisemt.runs.defaults import choose
from denoisemt.runs.job import SECTIONS, merge
from denoisemt.training.recipes.registry import CHOOSING

PAGE = Path(__file__).with_suffix(".md")
PAIRS = {"parallel": [{"languages": ["de", "en"], "train": ["a", "b"]}]}
TEXTS = {"monolingual": [{"language": each, "train": each} for each in ("de", "en")]}
# A table lists only the keys that no table above it has shown with the same value.
METHODS = {
    "`method.name=diffusion`": {"name": "diffusion"},
    "`method.length=predicted` or `fixed`": {"name": "diffusion", "length": "predicted"},
    "`method.noise=deletion`": {"name": "diffusion", "noise": "deletion"},
    "`method.name=autoregressive`": {"name": "autoregressive"},
    "`method.name=unsupervised`": {"name": "unsupervised"},
    "`method.model=recurrent`": {"name": "unsupervised", "model": "recurrent"},
}
SPELT = {"None": "null", "True": "true", "False": "false", "()": "[]"}
LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<", "multiple_of": "a multiple of"}


def allowed(field: Field[Any]) -> Iterator[str]:
    kinds = (field.type, *typing.get_args(field.type))
    for kind in (each for each in kinds if typing.get_origin(each) is typing.Literal):
        yield from (f"`{choice}`" for choice in typing.get_args(kind))
    if bool in kinds[1:]:
        yield "`true`, `false`"
    yield from (f"{LIMITS[name]} {at}" for name, at in field.metadata.items() if name in LIMITS)


def rows(method: dict[str, str]) -> dict[str, str]:
    """Return the table row of each key of a plain job."""
    data = TEXTS if method["name"] == "unsupervised" else PAIRS
    document = Document.of({"data": data, "method": method, "train": {"max_minutes": 60}})
    job = merge(document, "", shared={})
    # Float32 makes the page the same on every processor.
    single = replace(job, train=replace(job.train, precision="float32"))
    given, text = {*flatten(document.tree), "train.precision"}, TextSize(60_000, 120_000, 25.0)
    fitted = choose(single, given, text, Allotment(2, 1, False, 0)) | {"train.precision": "fastest"}
    found = {}
    for section in (*SECTIONS, "method", "decode"):
        own = fields(getattr(job, section))
        for field in sorted(own, key=lambda each: each.name not in CHOOSING):
            key = f"{section}.{field.name}"
            chosen = method if section == "method" else {}
            fixed = spelt(chosen.get(field.name, field.default))
            value = spelt(fitted.get(key, field.default)) + " \\*" if key in fitted else fixed
            value += f" ({fixed})" * (not value.startswith(fixed))
            meaning, values = field.metadata["description"], ", ".join(allowed(field))
            found[key] = f"| `{key}` | {value} | {meaning} | {values} |"
    return found


def spelt(value: object) -> str:
    return f"`{SPELT.get(str(value), value)}`"


def table(title: str, lines: list[str], note: str = "") -> str:
    head = ["| Key | Default | Meaning | Allowed |", "|---|---|---|---|"]
    return f"## {title}\n\n{note}" + "\n".join(head + lines) + "\n"


def page() -> str:
    by_method = {title: rows(method) for title, method in METHODS.items()}
    first, shown = next(iter(by_method.values())), set[str]()
    tables = [
        table(f"`{name}`", [row for key, row in first.items() if key.startswith(f"{name}.")])
        for name in SECTIONS
    ]
    for title, found in by_method.items():
        own = {key: row for key, row in found.items() if key.startswith(("method.", "decode."))}
        same = ", ".join(f"`{key}`" for key, row in own.items() if row in shown)
        note = f"As above: {same}.\n\n" * bool(same)
        tables.append(table(f"With {title}", [x for x in own.values() if x not in shown], note))
        shown.update(own.values())
    return PAGE.read_text(encoding="utf-8").partition("## ")[0] + "\n".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
