"""Bring what older releases stored up to date, as it is read. No other module knows of them."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError

# Raise this when the same text would give another corpus, and add the old rules to the table.
CLEANING_VERSION = 3
READ_DIFFERENTLY = (
    "Another version of denoisemt started this run. If you have not changed the file, that version "
    "read it differently: finish the run with it, or start again under another run.name"
)

# Every diffusion model once had the same keys, and stored even those that meant nothing to it.
_MULTINOMIAL = ("schedule", "timesteps", "time_embedding", "length")
_UNALIGNED = ("objective", "auxiliary_weight", "time_sampling", "length_weight")
_UNUSED_KEYS = {
    "deletion": (*_MULTINOMIAL, *_UNALIGNED, "softmax_sample", "sampler", "pace", "apart"),
    "aligned": (*_UNALIGNED, "decoder_tag", "end_penalty"),
    "predicted": ("decoder_layers", "softmax_sample", "end_penalty"),
    "fixed": ("decoder_layers", "softmax_sample", "end_penalty"),
}

log = logging.getLogger(__name__)


def job(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a `config.yaml` or a `job.yaml`, wherever it was copied to.

    Only such a file has every key, so a job that a person wrote is returned as it is.
    """
    rare = {"cluster": "max_restarts", "tokenizer": "sample_size", "train": "max_copy_rate"}
    keys = (*rare.items(), ("method", "name"))
    stored = all(isinstance(tree.get(name), dict) and key in tree[name] for name, key in keys)
    return _method_and_decode(tree) if stored else dict(tree)


def open_choices(sweep: Mapping[str, Any]) -> dict[str, str]:
    """Return the diffusion model that a stored sweep's trials got if they named none."""
    if not sweep or "data.min_hold_out" in sweep:
        return {}
    spans = "method.encoder_tags" in sweep and sweep.get("run.defaults") != "fixed"
    return {"method.noise": "deletion" if spans else "mask", "method.length": "predicted"}


def model_config(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of a model's `config.json`."""
    config = _method_and_decode(content)
    return {"model": config["method"].get("model", config["method"]["name"])} | config


def progress(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's progress. Fine-tuning once added its token counts to the parent's."""
    return {"sums_token_counts": True, **content}


def statistics(path: Path, orthographies: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arrays of a cached first translator. It was once a folder that held the text."""
    import numpy
    from safetensors.numpy import load_file

    if path.is_file():
        return load_file(path)
    arrays = load_file(path / "arrays.safetensors")
    for language, words in json.loads((path / "words.json").read_bytes()).items():
        text, size = arrays.pop(f"text {language}").astype(numpy.int64), len(words) + 2
        keys = (text[:-2] * size + text[1:-1]) * size + text[2:]
        found = numpy.unique(keys[keys % size**2 < size**2 - 1], return_counts=True)
        arrays[f"trigrams {language}"], arrays[f"counts {language}"] = found
        written = json.dumps([words, orthographies[language]]).encode()
        arrays[f"words {language}"] = numpy.frombuffer(written, numpy.uint8)
    return arrays


def _method_and_decode(tree: Mapping[str, Any]) -> dict[str, Any]:
    method = dict(tree["method"])
    if method["name"] == "unsupervised":
        method.setdefault("model", "recurrent")
    kind = "deletion" if method.get("noise") == "deletion" else method.get("length")
    unused = _UNUSED_KEYS.get(str(kind), ()) if "noise" in method else ()
    sections = {"method": method, "decode": tree.get("decode") or {}}
    return dict(tree) | {
        name: {key: value for key, value in section.items() if key not in unused}
        for name, section in sections.items()
    }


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
