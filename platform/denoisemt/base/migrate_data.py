"""What earlier releases did with data, so that their stored runs get the corpus that they had."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from denoisemt.base.errors import InputError

# Raise this when the same text would give another corpus, and add the old rules to the table.
CLEANING_VERSION = 3
READ_DIFFERENTLY = (
    "Another version of denoisemt started this run. If you have not changed the file, that version "
    "read it differently: finish the run with it, or start again under another run.name"
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CleaningRules:
    across_shards: bool = True  # look for duplicates in the corpus's other shards too
    ignore_punctuation: bool = True  # when sentences are compared
    keep_script_marks: bool = True  # a new WordPiece vocabulary removes only accents
    add_characters: bool = True  # fine-tuning adds a known language's new characters


_EARLIER_RULES = {
    "1": CleaningRules(False, False, False, False),
    "2": CleaningRules(keep_script_marks=False, add_characters=False),
}


def cleaning_rules(fingerprints: Mapping[str, str]) -> CleaningRules:
    """Return the rules that a run's fingerprints name. Those of release 0.1.0 name none."""
    return _EARLIER_RULES.get(fingerprints.get("cleaning", "1"), CleaningRules())


def run_fingerprints(
    hash_texts: Callable[[], dict[str, str]], code: str, stored: Mapping[str, str] | None
) -> dict[str, str]:
    """Identify a run's text, rules and code. A stored run keeps the last two, and so its cache."""
    if stored is None:
        return hash_texts() | {"cleaning": str(CLEANING_VERSION), "code": code}
    other_code = bool(stored) and stored.get("code") != code
    try:
        found = hash_texts()
    except InputError as error:
        if other_code and not isinstance(error.__cause__, OSError):  # such as a missing file
            raise InputError(f"{error}. {READ_DIFFERENTLY}") from error
        raise
    if other_code and (changed := [key for key, x in found.items() if stored.get(key, x) != x]):
        log.warning("The run had other text as %s. %s", ", ".join(changed), READ_DIFFERENTLY)
    return found | {key: stored[key] for key in ("cleaning", "code") if key in stored}


def current_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Complete the manifest of a corpus that release 0.1.0 cached."""
    counts = [{"first": ["(not recorded)"] * len(x["languages"])} | x for x in manifest["counts"]]
    return {"findings": {}} | manifest | {"counts": counts}
