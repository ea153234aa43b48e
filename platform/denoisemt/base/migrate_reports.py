"""Bring up to date what earlier releases stored of scores, sweeps and MLflow runs."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from denoisemt.base.storage.credentials import without_credentials


def with_uncased_scores(row: dict[str, Any]) -> dict[str, Any]:
    """Add the uncased scores to a row of `scores.json` whose ordinary scores are uncased."""
    names = ("sacrebleu", "ter", "chrf") if "refs:normalised" in row["signature"] else ()
    return {f"uncased_{name}": row[name] for name in names} | row


def update_sweep(content: dict[str, Any]) -> None:
    """Update `sweep.json`. Its URLs kept more of their query, and `same_data` named jobs."""
    content["space"] = space = without_credentials(content["space"])
    if content.pop("has_published_data", None) is not None and space["published"]:
        space["published"]["same_data"] = []


def update_store_names(mlflow_runs: dict[str, str]) -> None:
    """Remove from each store's name the part of its query that may be a secret."""
    for name in [*mlflow_runs]:
        uri, space, experiment = name.partition(" ")
        mlflow_runs[without_credentials(uri) + space + experiment] = mlflow_runs.pop(name)


def hashes_of_test_sets(scored: Sequence[tuple[str, str | None, Mapping[str, str]]]) -> list[str]:
    """Return a hash for each (direction, hash of its text, its run's fingerprints).

    Scores without a hash take that of others on the same files, or else one of the files.
    """
    files = [_files_digest(direction, fingerprints) for direction, _, fingerprints in scored]
    known = {file: text for file, (_, text, _) in zip(files, scored, strict=True) if text}
    return [text or known.get(file, file) for file, (_, text, _) in zip(files, scored, strict=True)]


def _files_digest(direction: str, fingerprints: Mapping[str, str]) -> str:
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, digest in fingerprints.items():
        entry, _, language = key.partition(".test.")
        entries[entry][language] = digest
    own = (each for each in entries.values() if direction in map("-".join, permutations(each)))
    described = direction, [sorted(each.items()) for each in own]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:32]
