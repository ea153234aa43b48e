"""Writes the tables of settings.md from the code: `make settings`. Its opening is kept."""

import typing
from collections.abc import Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from denoisemt.runs.defaults import ADAPTIVE_KEYS
from denoisemt.runs.job import sections
from denoisemt.training.recipes.registry import METHODS

PAGE = Path(__file__).with_suffix(".md")
OWN = ("method", "decode")  # to each method
SPELT = {"None": "null", "True": "true", "False": "false", "()": "[]"}
LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<", "multiple_of": "a multiple of"}


def allowed(field: Field[Any]) -> Iterator[str]:
    kinds = (field.type, *typing.get_args(field.type))
    for kind in (each for each in kinds if typing.get_origin(each) is typing.Literal):
        yield from (f"`{choice}`" for choice in typing.get_args(kind))
    if bool in kinds[1:]:
        yield "`true`, `false`"
    yield from (f"{LIMITS[name]} {at}" for name, at in field.metadata.items() if name in LIMITS)


def table(title: str, section: str, kind: type) -> str:
    rows = ["| Key | Default | Meaning | Allowed |", "|---|---|---|---|"]
    for field in sorted(fields(kind), key=lambda field: field.name != "name"):
        default = SPELT.get(str(field.default), field.default)
        meaning, values = field.metadata["description"], ", ".join(allowed(field))
        key = f"{section}.{field.name}"
        mark = " \\*" if key in ADAPTIVE_KEYS else ""
        rows.append(f"| `{key}` | `{default}`{mark} | {meaning} | {values} |")
    return f"## {title}\n\n" + "\n".join(rows) + "\n"


def page() -> str:
    shared = {name: kind for name, kind in sections("diffusion").items() if name not in OWN}
    tables = [table(f"`{name}`", name, kind) for name, kind in shared.items()]
    for method in METHODS:
        tables += [table(f"`{name}`, {method}", name, sections(method)[name]) for name in OWN]
    return PAGE.read_text(encoding="utf-8").partition("## ")[0] + "\n".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
