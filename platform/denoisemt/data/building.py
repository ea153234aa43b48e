"""Writing a prepared corpus: read, clean, hold out, tokenize and count."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from denoisemt.base.errors import InputError
from denoisemt.base.migrate import cleaning_rules
from denoisemt.base.storage.files import write_json, write_text
from denoisemt.data import heldout
from denoisemt.data.checks import check_sources, spread
from denoisemt.data.cleaning import TrainingText
from denoisemt.data.counts import Count, Tally, count_of
from denoisemt.data.heldout import Direction, read_directions
from denoisemt.data.prepared import FORMAT_VERSION
from denoisemt.data.readers import Row
from denoisemt.data.settings import DataSettings, MonolingualSettings
from denoisemt.data.texts import locate_text
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizing import encode_flat, grow_vocabulary, learn_vocabulary, write_tokens
from denoisemt.data.vocabulary import Vocabulary

PAIRS_ONE_IN = 20  # are held out, if a pair of languages has no validation set
LINES_ONE_IN, MAX_LINES = 10, 200  # of monolingual text, for round-trip validation

Lines = dict[str, list[str]]  # by language
Corpora = Sequence[TrainingText]


def build_corpus(
    data: DataSettings,
    tokenizer: TokenizerSettings | Vocabulary,
    fingerprints: Mapping[str, str],
    cache: Path,
    folder: Path,
) -> None:
    # The small files are read first, so that a fault in one shows before the long work starts.
    valid, test = read_directions(data, "valid", cache), read_directions(data, "test", cache)
    round_trip: Lines = {entry.language: [] for entry in data.monolingual}
    for entry in data.monolingual:
        if entry.valid:
            rows = heldout.read_whole(locate_text(entry, "valid", data.root, cache))
            round_trip[entry.language] += [line for (line,) in rows]

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        texts = [locate_text(entry, "train", data.root, cache) for entry in data.corpora]
        corpora = [
            TrainingText(
                text, entry.shard, data, cleaning_rules(fingerprints), Path(scratch, str(n))
            )
            for n, (text, entry) in enumerate(zip(texts, data.corpora, strict=True))
        ]
        findings = check_sources(
            _samples(data, corpora, {"valid": valid, "test": test}, round_trip)
        )
        _drop_overlap(corpora, valid + test, round_trip)
        held_out = _hold_out(data, corpora, round_trip)
        _drop_overlap(corpora, held_out, round_trip)

        if isinstance(tokenizer, Vocabulary):
            vocabulary = grow_vocabulary(corpora, data.languages, tokenizer)
        else:
            vocabulary = learn_vocabulary(corpora, data.languages, tokenizer)
        token_counts = np.zeros((len(vocabulary.languages), vocabulary.size), np.int64)
        counts = []
        for index, corpus in enumerate(corpora):
            count, tallies = write_tokens(corpus, vocabulary, folder, index)
            counts.append(count)
            for language, tally in tallies.items():
                token_counts[vocabulary.languages.index(language)] += tally.tokens

    if not data.is_unsupervised:  # The model is chosen on pairs.
        round_trip = {}
    counts += [_count(vocabulary, "valid", {key: lines}) for key, lines in round_trip.items()]
    for split, directions in {"valid": valid + held_out, "test": test}.items():
        heldout.save_directions(folder / f"{split}.json", directions)
        counts += [
            _count(vocabulary, split, {way.source: way.sources, way.target: way.references})
            for way in directions[::2]
        ]
    np.save(saved := io.BytesIO(), token_counts)  # numpy's own writes can hide a full disk
    (folder / "token_counts.npy").write_bytes(saved.getvalue())
    write_text(folder / "tokenizer.json", vocabulary.tokenizer.to_str())
    write_json(folder / "round_trip.json", round_trip)
    manifest = {
        "format_version": FORMAT_VERSION,
        "languages": vocabulary.languages,
        "training": data.trained_pairs,
        "monolingual": [entry.language for entry in data.monolingual],
        "held_out": [direction.name for direction in held_out],
        "fingerprints": fingerprints,
        "counts": counts,
        "findings": findings,
    }
    write_json(folder / "manifest.json", manifest)


def _samples(
    data: DataSettings, corpora: Corpora, scored: dict[str, list[Direction]], round_trip: Lines
) -> dict[str, Lines]:
    """Return some lines of each source, by its key. All monolingual texts count as one source."""
    samples: dict[str, Lines] = defaultdict(lambda: defaultdict(list))
    trained = [key for key, entry in data.entries.items() if entry.train]
    for key, text in zip(trained, corpora, strict=True):
        sides = samples[f"{key if text.languages[1:] else 'data.monolingual'}.train"]
        for row in text.rows(range(len(text.kept))[spread(len(text.kept))]):
            for language, line in zip(text.languages, row, strict=True):
                sides[language].append(line)
    for split, directions in scored.items():
        keys = [f"data.parallel.{n}" for n, e in enumerate(data.parallel) if getattr(e, split)]
        for key, way in zip(keys, directions[::2], strict=True):
            part = spread(len(way.sources))
            samples[f"{key}.{split}"] = {
                way.source: way.sources[part],
                way.target: way.references[part],
            }
    for language in filter(round_trip.get, round_trip):
        lines = round_trip[language]
        samples["data.monolingual.valid"][language] = lines[spread(len(lines))]
    return samples


def _drop_overlap(corpora: Corpora, directions: Iterable[Direction], round_trip: Lines) -> None:
    lines = defaultdict(list, {language: list(each) for language, each in round_trip.items()})
    for direction in directions:
        lines[direction.source] += direction.sources
        lines[direction.target] += [line for each in direction.all_references for line in each]
    for corpus in corpora:
        corpus.drop_overlap(lines)


def _hold_out(data: DataSettings, corpora: Corpora, round_trip: Lines) -> list[Direction]:
    """Return pairs held out for validation, and add held-out monolingual lines to `round_trip`."""
    validated = [set(pair) for pair in data.validated_pairs]
    sizes = defaultdict(list)
    for corpus in corpora:
        sizes[frozenset(corpus.languages)].append(int(corpus.kept.sum()))
    pairs: dict[tuple[str, ...], list[Row]] = {}
    for entry, corpus in zip(data.corpora, corpora, strict=True):
        languages = entry.languages
        if isinstance(entry, MonolingualSettings):
            if data.is_unsupervised and not entry.valid:
                rows = corpus.hold_out(LINES_ONE_IN, MAX_LINES)
                round_trip[entry.language] += [line for (line,) in rows]
        elif set(languages) not in validated:
            same = sizes[frozenset(languages)]
            if sum(same) // PAIRS_ONE_IN < data.min_hold_out:
                continue
            rows = corpus.hold_out(PAIRS_ONE_IN, data.hold_out // len(same))
            if languages[::-1] in pairs:
                pairs[languages[::-1]] += [row[::-1] for row in rows]
            elif rows:
                pairs.setdefault(languages, []).extend(rows)
    for corpus in corpora if data.is_unsupervised else ():
        if not round_trip[corpus.languages[0]]:
            raise InputError(
                f"{corpus.name}: has {corpus.kept.sum()} distinct lines of text, "
                "too few to hold some out; name a valid file"
            )
    directions = []
    for pair, rows in pairs.items():
        directions += heldout.both_directions(pair, [f"held-out {x}" for x in pair], rows)
    return directions


def _count(vocabulary: Vocabulary, split: str, sides: Lines) -> Count:
    tallies = {
        key: Tally(vocabulary).add(*encode_flat(vocabulary.of_language(key), lines))
        for key, lines in sides.items()
    }
    return count_of(split, tallies, {}, [lines[0] for lines in sides.values()])
