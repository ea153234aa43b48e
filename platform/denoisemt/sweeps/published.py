"""A paper's figures: those of a search space, or a table of `published.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any, Literal

import yaml

from denoisemt.base.settings.fields import Section

Metric = Literal[
    "bleu", "sacrebleu", "ter", "chrf", "uncased_sacrebleu", "uncased_ter", "uncased_chrf"
]


@dataclass(frozen=True)
class Published(Section):
    source: str
    data: str  # what the paper trained on
    scores: dict[str, dict[Metric, dict[str, float]]]  # by label, metric and direction
    same_data: tuple[str, ...] = ()  # the hashes of its test sets, one for each direction


def find_published(given: str | Mapping[str, Any] | Published | None) -> Published | None:
    """Return the figures of a space's `published`, which `sweep.json` has as a mapping."""
    if isinstance(given, str):
        tables = yaml.safe_load((resources.files(__package__) / "published.yaml").read_bytes())
        if given not in tables:
            raise ValueError(f"published must be a mapping, or one of {', '.join(tables)}")
        given = tables[given]
    return Published(**given) if isinstance(given, Mapping) else given
