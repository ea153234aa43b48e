"""Preparing a job's data, once for each combination of text, settings and code."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from denoisemt.base.migrate import run_fingerprints
from denoisemt.base.storage.locations import Location, local_cache
from denoisemt.data.checks import corpus_warnings
from denoisemt.data.prepared import FORMAT_VERSION, PreparedCorpus
from denoisemt.data.settings import SPLITS, DataSettings, read_shard
from denoisemt.data.sharing import corpus_place, here
from denoisemt.data.sources import cache_key, code_digest, locate_file
from denoisemt.data.texts import locate_texts
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.vocabulary import Vocabulary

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
    fingerprints = run_fingerprints(
        lambda: _hashes(data, cache), code_digest(), stored_fingerprints
    )
    key = cache_key(
        FORMAT_VERSION,
        fingerprints,
        [read_shard(entry.shard) for entry in data.corpora],
        (data.max_length, data.max_ratio, data.drop_duplicates, data.drop_overlap, data.hold_out),
        tokenizer.tokenizer.to_str() if isinstance(tokenizer, Vocabulary) else asdict(tokenizer),
        *extras,
        *[data.min_hold_out] * (data.min_hold_out > 1),  # 1 sets no minimum
    )

    def build(draft: Path) -> None:
        from denoisemt.data.building import build_corpus  # slow to import

        log.info("Reading, cleaning and tokenizing the corpus")
        build_corpus(data, tokenizer, fingerprints, cache, draft)

    corpus = PreparedCorpus(here(corpus_place(shared, key), build))
    for warning in corpus_warnings(corpus, data):
        log.warning("%s", warning)
    return corpus


def _hashes(data: DataSettings, cache: Path) -> dict[str, str]:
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
