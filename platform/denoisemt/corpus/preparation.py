"""Read, clean and tokenize a job's data, once for each content and settings."""

import hashlib
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from denoisemt.corpus.aligned import read_pairs
from denoisemt.corpus.heldout import read_directions
from denoisemt.corpus.monolingual import MonolingualText
from denoisemt.corpus.prepared import FORMAT_VERSION, PreparedCorpus, Side
from denoisemt.corpus.settings import SPLITS, DataSettings, read_shard
from denoisemt.corpus.sources import locate, locate_file
from denoisemt.errors import InputError
from denoisemt.storage import atomic, write_json, write_text
from denoisemt.text.lossless import learn_lossless
from denoisemt.text.settings import TokenizerSettings
from denoisemt.text.vocabulary import UNK, Vocabulary
from denoisemt.text.wordpiece import learn_wordpiece

log = logging.getLogger(__name__)


class _Corpus(NamedTuple):
    """Training text: rows of two sentences, or of one."""

    languages: tuple[str, ...]
    name: str
    read: Callable[[], Iterable[Sequence[str]]]


def prepare_corpus(data: DataSettings, tokenizer: TokenizerSettings, cache: Path) -> PreparedCorpus:
    fingerprints = {
        f"data.parallel.{index}.{split}.{language}": source.digest()
        for index, entry in enumerate(data.parallel)
        for split in SPLITS
        if (files := entry.files(split))
        for language, source in zip(entry.languages, locate(data.root, files, cache), strict=True)
    } | {
        f"data.monolingual.{index}.{role}.{entry.language}": locate_file(
            data.root, file, cache
        ).digest()
        for index, entry in enumerate(data.monolingual)
        for role, file in entry.files().items()
    }
    shards = [read_shard(each.shard) for kind in (data.parallel, data.monolingual) for each in kind]
    identity = json.dumps(
        [FORMAT_VERSION, fingerprints, shards, data.max_length, asdict(tokenizer)]
    )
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
                    "monolingual": [entry.language for entry in data.monolingual],
                    "fingerprints": fingerprints,
                }
                # Held-out files are small: a fault in one shows before the long work starts.
                texts = [MonolingualText.read(each, data.root, cache) for each in data.monolingual]
                heldout = _write_heldout(data, texts, cache, draft)
                corpora = _training_corpora(data, texts, cache)
                manifest["counts"] = _write_training(data, corpora, tokenizer, draft) + heldout
                write_json(draft / "manifest.json", manifest)
    corpus = PreparedCorpus(folder)
    for language, counts in zip(data.languages, corpus.token_counts(), strict=True):
        if (unknown := counts[UNK] / counts.sum()) > 0.01:
            log.warning(
                "%.1f%% of the %s tokens are unknown; raise tokenizer.vocab_size",
                *(100 * unknown, language),
            )
    return corpus


def _write_heldout(
    data: DataSettings, texts: Sequence[MonolingualText], cache: Path, folder: Path
) -> list[dict[str, Any]]:
    counts = [_count([text.language], "valid", len(text.valid), Counter()) for text in texts]
    lines: dict[str, list[str]] = {}
    for text in texts:
        lines.setdefault(text.language, []).extend(text.valid)
    write_json(folder / "round_trip.json", lines)
    for split in SPLITS[1:]:
        directions = read_directions(data, split, cache)
        write_json(folder / f"{split}.json", [asdict(direction) for direction in directions])
        for each in directions[::2]:
            counts.append(_count((each.source, each.target), split, len(each.sources), Counter()))
    return counts


def _training_corpora(
    data: DataSettings, texts: Sequence[MonolingualText], cache: Path
) -> list[_Corpus]:
    corpora = []
    for entry in data.parallel:
        if entry.train:
            first, second = locate(data.root, entry.train, cache)
            name = f"{first.name} and {second.name}"
            read = partial(read_pairs, first, second, read_shard(entry.shard))
            corpora.append(_Corpus(entry.languages, name, read))
    return corpora + [_Corpus((t.language,), t.source.name, t.training_rows) for t in texts]


def _write_training(
    data: DataSettings, corpora: Sequence[_Corpus], tokenizer: TokenizerSettings, folder: Path
) -> list[dict[str, Any]]:
    from denoisemt.corpus.arrow import iterate_rows, load_rows  # slow, and unused when cached

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tables = [load_rows(each.languages, each.read, Path(scratch)) for each in corpora]

        def lines() -> Iterator[str]:
            for table in tables:
                for rows in iterate_rows(table):
                    yield from (side for row in rows if all(map(str.strip, row)) for side in row)

        learn = learn_wordpiece if tokenizer.kind == "wordpiece" else learn_lossless
        vocabulary = learn(lines, data.languages, tokenizer)
        write_text(folder / "tokenizer.json", vocabulary.tokenizer.to_str())
        token_counts = np.zeros((len(data.languages), vocabulary.size), np.int64)
        counts = []
        for index, ((languages, name, _), table) in enumerate(zip(corpora, tables, strict=True)):
            dropped: Counter[str] = Counter()
            writers = [
                _SideWriter(folder, index, language, token_counts[data.languages.index(language)])
                for language in languages
            ]
            for rows in iterate_rows(table):
                kept = list(_clean(rows, vocabulary, data.max_length, dropped))
                for side, writer in enumerate(writers):
                    writer.append([row[side] for row in kept])
            if dropped.total() == len(table):
                unit, empty = (
                    ("pair", "have an empty side") if len(languages) > 1 else ("line", "are empty")
                )
                raise InputError(
                    f"{name}: no {unit} is left: "
                    f"{dropped['empty']} {empty}, and {dropped['too_long']} "
                    f"are longer than data.max_length ({data.max_length} tokens)"
                )
            counts.append(_count(languages, "train", len(table) - dropped.total(), dropped))
    np.save(folder / "token_counts.npy", token_counts)
    return counts


def _clean(
    rows: Sequence[Sequence[str]], vocabulary: Vocabulary, limit: int, dropped: Counter[str]
) -> Iterator[tuple[list[int], ...]]:
    """Token ids of the usable rows. A pair is dropped whole, so later ones stay aligned."""
    for row in zip(*map(vocabulary.encode, zip(*rows, strict=True)), strict=True):
        if not all(row):
            dropped["empty"] += 1
        elif max(map(len, row)) > limit:
            dropped["too_long"] += 1
        else:
            yield row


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
