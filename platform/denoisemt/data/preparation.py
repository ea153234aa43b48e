"""Preparing a job's data, once for each combination of text, settings and code."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location, local_cache
from denoisemt.data.heldout import locate_texts
from denoisemt.data.languages import base_language, subtags
from denoisemt.data.prepared import FORMAT_VERSION, PreparedCorpus
from denoisemt.data.settings import SPLITS, DataSettings, read_shard
from denoisemt.data.sharing import corpus_place, here
from denoisemt.data.sources import cache_key, locate_file
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.vocabulary import Vocabulary

# Raise this when the same text would give other rows, and keep the old rules for stored runs.
CLEANING_VERSION = 3
# These packages write a prepared corpus's folder, so a change to them must not find an old one.
CACHED_CODE = ("data", "training/lexicon")
READ_DIFFERENTLY = (
    "Another version of denoisemt started this run. If you have not changed the file, that version "
    "read it differently: finish the run with it, or start again under another run.name"
)

log = logging.getLogger(__name__)


def prepare_corpus(
    data: DataSettings,
    tokenizer: TokenizerSettings | Vocabulary,
    shared: Location,
    stored_fingerprints: dict[str, str] | None = None,
    extras: Sequence[str] = (),
) -> PreparedCorpus:
    """Return the prepared corpus from the cache `shared`, building it first if it is not there.

    `tokenizer` is a trained model's vocabulary, or the settings for learning a new one.
    `stored_fingerprints` are those of the run or sweep that is being resumed, if any.
    `extras` name what the caller will add to the corpus's folder, beyond a lexicon.
    """
    cache = local_cache(shared)
    texts = _compared_fingerprints(data, cache, stored_fingerprints)
    fingerprints = texts | _code_fingerprints(stored_fingerprints)
    key = cache_key(
        FORMAT_VERSION,
        fingerprints,
        [read_shard(entry.shard) for entry in data.corpora],
        (data.max_length, data.max_ratio, data.drop_duplicates, data.drop_overlap, data.hold_out),
        tokenizer.tokenizer.to_str() if isinstance(tokenizer, Vocabulary) else asdict(tokenizer),
        *extras,
        *[data.min_hold_out] * (data.min_hold_out > 1),  # Stored runs' keys lack it.
    )

    def build(draft: Path) -> None:
        from denoisemt.data.building import build_corpus  # slow to import

        log.info("Reading, cleaning and tokenizing the corpus")
        build_corpus(data, tokenizer, fingerprints, cache, draft)

    corpus = PreparedCorpus(here(corpus_place(shared, key), build))
    _warn(corpus)
    _warn_of_findings(corpus.findings, data)
    return corpus


def _code_fingerprints(stored: Mapping[str, str] | None) -> dict[str, str]:
    """Identify the code. A stored run keeps the entries that it has, and so its cache key."""
    if stored is not None:
        return {key: stored[key] for key in ("cleaning", "code") if key in stored}
    package = Path(__file__).parents[1]
    files = sorted(file for name in CACHED_CODE for file in (package / name).rglob("[a-z]*.py"))
    code = hashlib.sha256(b"".join(map(Path.read_bytes, files)))
    return {"cleaning": str(CLEANING_VERSION), "code": code.hexdigest()}


def _compared_fingerprints(
    data: DataSettings, cache: Path, stored: Mapping[str, str] | None
) -> dict[str, str]:
    """Hash the text, and explain it if the code that started a stored run read other text."""
    if not stored or stored.get("code") == _code_fingerprints(None)["code"]:
        return _text_fingerprints(data, cache)
    try:
        found = _text_fingerprints(data, cache)
    except InputError as error:
        if isinstance(error.__cause__, OSError):  # a missing file is no matter of versions
            raise
        raise InputError(f"{error}. {READ_DIFFERENTLY}") from error
    if changed := [key for key, digest in found.items() if stored.get(key, digest) != digest]:
        log.warning("The run had other text as %s. %s", ", ".join(changed), READ_DIFFERENTLY)
    return found


def _text_fingerprints(data: DataSettings, cache: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, entry in data.entries.items():
        for split in SPLITS:
            for text in locate_texts(entry, split, data.root, cache):
                for language, digest in zip(text.languages, text.fingerprints(cache), strict=True):
                    name = f"{key}.{split}.{language}"
                    found[name] = cache_key(found[name], digest) if name in found else digest
        for role in ("vectors", "word_list"):
            if file := getattr(entry, role, None):
                source = locate_file(data.root, file, cache)
                found[f"{key}.{role}.{entry.languages[0]}"] = source.digest(cache)
    return found


def _warn_of_findings(findings: Mapping[str, list[str]], data: DataSettings) -> None:
    for warning in findings.get("swaps", ()):
        log.warning("%s", warning)
    for first, second in combinations(data.languages, 2):
        spelled_apart = subtags(first)[0] != subtags(second)[0]
        if spelled_apart and base_language(first) == base_language(second):
            log.warning("%s and %s are one language, but are trained as two", first, second)
    if subwords := findings.get("subwords"):
        log.warning(
            "The text of %s is already split into subwords. The model learns its own, and scores "
            "on subwords are too high; give the text as it was before that split",
            ", ".join(subwords),
        )
    for index, entry in enumerate(data.parallel):
        key = f"data.parallel.{index}"
        found = any(each.startswith(f"{key}.") for each in findings.get("tokenized", ()))
        if found and not entry.tokenized:
            log.warning(
                "The text of %s is already tokenized. Set %s.tokenized: true to score its tokens "
                "as they stand, or give the raw text",
                *(key, key),
            )


def _warn(corpus: PreparedCorpus) -> None:
    for count in (each for each in corpus.counts if each["split"] == "train"):
        for language, tokens in count["tokens"].items():
            if tokens["unknown_rate"] > 0.01:
                log.warning(
                    "%.1f%% of the %s tokens are %s; a larger vocabulary would hold more",
                    *(100 * tokens["unknown_rate"], language),
                    "single bytes" if corpus.vocabulary.lossless else "unknown",
                )
        if count["dropped"] > count["kept"]:
            log.warning(
                "Most of a %s corpus is dropped; `denoisemt prepare` counts the reasons",
                "-".join(count["languages"]),
            )
