"""A job file and its overrides as one tree, with the file and line that each value came from."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location

Overrides = Mapping[str, Any] | Sequence[str]

MAX_BYTES = 100_000
MAX_DEPTH = 10
MAX_VALUES = 20_000


@dataclass
class Document:
    tree: dict[str, Any] = field(default_factory=dict)
    name: str = "settings"
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, tree: Mapping[str, Any]) -> "Document":
        return cls(copy.deepcopy(dict(tree)))

    @classmethod
    def read(cls, path: Location, section: str = "") -> "Document":
        """Read a YAML file. If `section` is given, the whole file is that section's content."""
        document = cls(name=str(path))
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: the file may hold at most {MAX_BYTES:,} bytes")
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error
        tree = document._parse(text, section, f"{path}, line ")
        if not isinstance(tree, dict):
            keys = "keys such as `job:` and `axes:`"
            expected = keys if section else "sections such as `data:` and `method:`"
            raise InputError(f"{path}: expected {expected}")
        document.tree = {section: tree} if section else tree
        return document

    def override(self, overrides: Overrides, origin: str = "override") -> "Document":
        """Apply `key=value` strings, whose values are YAML, or a mapping of dotted keys."""
        if isinstance(overrides, Mapping):
            for key, value in overrides.items():
                plain = str(value) if isinstance(value, Path) else copy.deepcopy(value)
                self._set(key, plain, origin)
            return self
        for argument in [overrides] if isinstance(overrides, str) else overrides:
            key, equals, text = argument.partition("=")
            if not (key and equals):
                raise InputError(f"expected key=value, such as train.steps=100, not {argument!r}")
            # A path may hold `#` or `: `, so only lists, mappings and quotes are read as YAML.
            structured = text.startswith(("[", "{", '"', "'")) or text in ("", "null", "~")
            self._set(key, self._parse(text, key, f"{key}, line ") if structured else text, origin)
        return self

    def over(self, defaults: Mapping[str, Any]) -> "Document":
        """Return a copy with these values, by `section.key`, wherever it has none of its own."""
        tree = dict(self.tree)
        for key, value in defaults.items():
            section, _, name = key.partition(".")
            if isinstance(given := tree.get(section) or {}, dict):
                tree[section] = {name: value, **given}
        return replace(self, tree=tree)

    def origin(self, key: str) -> str:
        while key and key not in self.origins:
            key = key.rpartition(".")[0]
        return self.origins[key] if key else self.name

    def _set(self, key: str, value: Any, origin: str) -> None:
        *parents, last = key.split(".")
        node: Any = self.tree
        for name in parents:
            slot = _slot(node, name, key, origin)
            if isinstance(node, dict) and node.get(slot) is None:
                node[slot] = {}
            elif isinstance(node[slot], tuple):
                node[slot] = list(node[slot])
            node = node[slot]
        slot = _slot(node, last, key, origin)
        if isinstance(value, dict) and isinstance(node, dict) and isinstance(node.get(slot), dict):
            for name, item in value.items():
                self._set(f"{key}.{name}", item, origin)
            return
        if value is None and isinstance(node, list) and isinstance(node[slot], dict):
            del node[slot]  # null removes an entry of a list, such as one corpus
            return
        node[slot] = value
        self.origins = {k: v for k, v in self.origins.items() if not k.startswith(f"{key}.")}
        self.origins[key] = origin

    def _parse(self, text: str, key: str, place: str) -> Any:
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{place}{line}: not valid YAML: {error.problem}") from error
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"{place}{line}: not valid YAML: {error.reason}") from error
        except RecursionError:
            raise InputError(f"{place}1: nested more than {MAX_DEPTH} deep") from None
        return None if root is None else self._plain(root, key, place, 0)

    def _plain(self, node: yaml.Node, key: str, place: str, depth: int) -> Any:
        """Convert YAML to lists, dicts and text. Only a setting's type says if `no` is false."""
        here = self.origins.setdefault(key, f"{place}{node.start_mark.line + 1}")
        if depth > MAX_DEPTH:
            raise InputError(f"{here}: nested more than {MAX_DEPTH} deep")
        if len(self.origins) > MAX_VALUES:
            raise InputError(f"{here}: more than {MAX_VALUES:,} values")
        prefix = f"{key}." if key else ""
        if isinstance(node, yaml.SequenceNode):
            items = enumerate(node.value)
            return [self._plain(item, f"{prefix}{i}", place, depth + 1) for i, item in items]
        if isinstance(node, yaml.MappingNode):
            tree = {}
            for name, item in node.value:
                here = f"{place}{name.start_mark.line + 1}"
                if not isinstance(name, yaml.ScalarNode):
                    raise InputError(f"{here}: a key must be a plain name")
                if name.value in tree:
                    raise InputError(f"{here}: {prefix}{name.value} is given twice")
                self.origins[prefix + name.value] = here
                tree[name.value] = self._plain(item, prefix + name.value, place, depth + 1)
            return tree
        return None if node.tag.endswith(":null") else node.value


def _slot(node: Any, name: str, key: str, origin: str) -> Any:
    if isinstance(node, dict):
        return name
    if isinstance(node, list) and name.isdecimal() and int(name) < len(node):
        return int(name)
    raise InputError(f"{origin}: {key} does not exist: there is no {name!r} to set")
