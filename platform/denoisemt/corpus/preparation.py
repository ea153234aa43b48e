"""Read, clean and tokenize a job's data, once for each content and settings."""

import hashlib
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from denoisemt.corpus.heldout import read_directions
from denoisemt.corpus.prepared import FORMAT_VERSION, PreparedCorpus, Side
from denoisemt.corpus.settings import SPLITS, DataSettings
from denoisemt.corpus.sources import locate
from denoisemt.errors import InputError
from denoisemt.storage import atomic, write_json, write_text
from denoisemt.text.vocabulary import UNK, Vocabulary
from denoisemt.text.wordpiece import TokenizerSettings, learn_wordpiece

log = logging.getLogger(__name__)


def prepare_corpus(data: DataSettings, tokenizer: TokenizerSettings, cache: Path) -> PreparedCorpus:
    fingerprints = {
        f"data.parallel.{index}.{split}.{language}": source.digest()
        for index, entry in enumerate(data.parallel)
        for split in SPLITS
        if (files := entry.files(split))
        for language, source in zip(entry.languages, locate(data.root, files, cache), strict=True)
    }
    identity = json.dumps([FORMAT_VERSION, fingerprints, data.max_length, asdict(tokenizer)])
    folder = cache / "prepared" / hashlib.sha256(identity.encode()).hexdigest()[:32]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            log.info("Reading, cleaning and tokenizing the corpus")
            with atomic(folder) as draft:
                draft.mkdir()
                manifest = {
                    "format_version": FORMAT_VERSION,
                    "languages": data.languages,
                    "training": data.trained_pairs,
                    "fingerprints": fingerprints,
                }
                # Held-out files are small: a fault in one shows before the long work starts.
                heldout = _write_heldout(data, cache, draft)
                manifest["counts"] = _write_training(data, tokenizer, cache, draft) + heldout
                write_json(draft / "manifest.json", manifest)
    corpus = PreparedCorpus(folder)
    for language, counts in zip(data.languages, corpus.token_counts(), strict=True):
        if (unknown := counts[UNK] / counts.sum()) > 0.01:
            log.warning(
                "%.1f%% of the %s tokens are unknown; raise tokenizer.vocab_size",
                *(100 * unknown, language),
            )
    return corpus


def _write_heldout(data: DataSettings, cache: Path, folder: Path) -> list[dict[str, Any]]:
    counts = []
    for split in SPLITS[1:]:
        directions = read_directions(data, split, cache)
        write_json(folder / f"{split}.json", [asdict(direction) for direction in directions])
        for each in directions[::2]:
            counts.append(_count((each.source, each.target), split, len(each.sources), Counter()))
    return counts


def _write_training(
    data: DataSettings, tokenizer: TokenizerSettings, cache: Path, folder: Path
) -> list[dict[str, Any]]:
    from denoisemt.corpus.arrow import iterate_pairs, load_pairs  # slow, and unused when cached

    corpora = [
        (entry.languages, locate(data.root, entry.train, cache))
        for entry in data.parallel
        if entry.train
    ]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tables = [load_pairs(languages, sources, Path(scratch)) for languages, sources in corpora]

        def lines() -> Iterator[str]:
            for table in tables:
                for pairs in iterate_pairs(table):
                    yield from (
                        side for pair in pairs if all(map(str.strip, pair)) for side in pair
                    )

        vocabulary = learn_wordpiece(lines, data.languages, tokenizer)
        write_text(folder / "tokenizer.json", vocabulary.tokenizer.to_str())
        token_counts = np.zeros((len(data.languages), vocabulary.size), np.int64)
        counts = []
        for index, ((languages, sources), table) in enumerate(zip(corpora, tables, strict=True)):
            dropped: Counter[str] = Counter()
            writers = [
                _SideWriter(folder, index, language, token_counts[data.languages.index(language)])
                for language in languages
            ]
            for pairs in iterate_pairs(table):
                kept = list(_clean(pairs, vocabulary, data.max_length, dropped))
                for side, writer in enumerate(writers):
                    writer.append([pair[side] for pair in kept])
            if dropped.total() == len(table):
                raise InputError(
                    f"{sources[0].name} and {sources[1].name}: no pair is left: "
                    f"{dropped['empty']} have an empty side, and {dropped['too_long']} "
                    f"are longer than data.max_length ({data.max_length} tokens)"
                )
            counts.append(_count(languages, "train", len(table) - dropped.total(), dropped))
    np.save(folder / "token_counts.npy", token_counts)
    return counts


def _clean(
    pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary, limit: int, dropped: Counter[str]
) -> Iterator[tuple[list[int], ...]]:
    """Token ids of the usable pairs. A pair is dropped whole, so later ones stay aligned."""
    for pair in zip(*map(vocabulary.encode, zip(*pairs, strict=True)), strict=True):
        if not all(pair):
            dropped["empty"] += 1
        elif max(map(len, pair)) > limit:
            dropped["too_long"] += 1
        else:
            yield pair


def _count(
    languages: Iterable[str], split: str, kept: int, dropped: Counter[str]
) -> dict[str, Any]:
    return {
        "languages": list(languages),
        "split": split,
        "kept": kept,
        "dropped": dropped.total(),
        "reasons": dict(sorted(dropped.items())),
    }


class _SideWriter:
    def __init__(self, folder: Path, corpus: int, language: str, counts: NDArray[np.int64]) -> None:
        self.tokens, self.offsets = Side.paths(folder, corpus, language)
        self.counts = counts
        self.written = 0
        np.zeros(1, "<i8").tofile(self.offsets)

    def append(self, sentences: list[list[int]]) -> None:
        tokens = np.array([token for sentence in sentences for token in sentence], "<i4")
        ends = self.written + np.cumsum([len(sentence) for sentence in sentences])
        for path, values in ((self.tokens, tokens), (self.offsets, ends.astype("<i8"))):
            with path.open("ab") as file:
                values.tofile(file)
        self.written += len(tokens)
        self.counts += np.bincount(tokens, minlength=len(self.counts))
