"""Learning a vocabulary from cleaned text, and writing that text as token ids."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

from denoisemt.base.errors import InputError
from denoisemt.data.cleaning import Cleaner, Mask
from denoisemt.data.counts import Tally, reasons_text
from denoisemt.data.normalisation import NORMALIZER, OLD_NORMALIZER
from denoisemt.data.prepared import Side
from denoisemt.data.progress import with_progress
from denoisemt.data.tokenizers.growth import add_characters, grow
from denoisemt.data.tokenizers.lossless import learn_lossless
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizers.wordpiece import learn_wordpiece
from denoisemt.data.vocabulary import Vocabulary

SAMPLE_CHARACTERS = 2000  # are used of each line, because learning is slow on huge words
RATIO_ROWS = 2000
_SPACE = r"[\s\pZ\v\x85]"
WIDE_GAP = f"(^|{_SPACE}) | ($|{_SPACE})"

log = logging.getLogger(__name__)


def learn_vocabulary(
    corpora: Sequence[Cleaner], languages: Sequence[str], settings: TokenizerSettings, version: int
) -> Vocabulary:
    log.info("Learning a vocabulary")
    lines = _sampled_lines(corpora, languages, settings.sample_size)
    if settings.kind == "lossless":
        return learn_lossless(lines, languages, settings)
    return learn_wordpiece(
        lines, languages, settings, OLD_NORMALIZER if version < 3 else NORMALIZER
    )


def grow_vocabulary(
    corpora: Sequence[Cleaner], languages: Sequence[str], parent: Vocabulary, version: int
) -> Vocabulary:
    """Return a trained model's vocabulary, with tokens for what it lacks: characters, languages."""

    def lines_of(wanted: Sequence[str]) -> Callable[[], Iterator[str]]:
        own = [each for each in corpora if set(each.text.languages) & set(wanted)]
        return _sampled_lines(own, wanted, TokenizerSettings.sample_size)

    def with_characters(vocabulary: Vocabulary, wanted: Iterable[str]) -> Vocabulary:
        for language in wanted if version >= 3 else ():
            vocabulary = add_characters(vocabulary, lines_of([language]), language)
        return vocabulary

    new = [each for each in languages if each not in parent.languages]
    grown = with_characters(parent, (each for each in languages if each not in new))
    if new:
        log.info("Adding %s to the model's %s", ", ".join(new), ", ".join(parent.languages))
        grown = with_characters(grow(grown, lines_of(new), new), new)
    log.info("The model's %d tokens gain %d", parent.size, grown.size - parent.size)
    return grown


def _sampled_lines(
    corpora: Sequence[Cleaner], languages: Sequence[str], size: int
) -> Callable[[], Iterator[str]]:
    """Take an equal sample of each corpus. Larger ones make up for any that is too small."""
    samples, room = [], size
    for done, corpus in enumerate(sorted(corpora, key=lambda each: int(each.kept.sum()))):
        sides = len(corpus.text.languages)
        sample = _sample(corpus.kept, max(1, room // (len(corpora) - done) // sides))
        samples.append((corpus.text, sample))
        room -= int(sample.sum()) * sides

    def lines() -> Iterator[str]:
        for text, sample in samples:
            for columns in text.columns(sample):
                named = zip(text.languages, columns, strict=True)
                wanted = (column for language, column in named if language in languages)
                yield from (line[:SAMPLE_CHARACTERS] for line in chain(*wanted))

    return lines


def write_tokens(
    corpus: Cleaner, vocabulary: Vocabulary, folder: Path, index: int
) -> dict[str, Tally]:
    text = corpus.text
    # One script may take several times as many tokens as another, so the ratio is measured.
    sample = text.rows(np.flatnonzero(_sample(corpus.kept, RATIO_ROWS)).tolist())
    own = [*map(vocabulary.of_language, text.languages)]
    sizes = np.stack([n for _, n in map(encode_flat, own, zip(*sample, strict=True))])
    sizes = sizes[:, sizes.all(0)]
    ratio = float(np.median(sizes[0] / sizes[-1])) if sizes.size else 1.0
    tallies = {language: Tally(vocabulary) for language in text.languages}
    for language in tallies:
        Side.paths(folder, index, language)[1].write_bytes(np.zeros(1, "<i8").tobytes())

    total = int(corpus.kept.sum())
    batches = text.columns(corpus.kept)
    # The tokenizer releases the GIL, so threads encode both sides at once.
    with ThreadPoolExecutor(len(tallies)) as pool:
        for columns in with_progress(batches, text.name, "tokenized", lambda c: len(c[0]), total):
            sides = list(pool.map(encode_flat, own, columns))
            fits = corpus.check_lengths(np.stack([lengths for _, lengths in sides]), ratio)
            for (language, tally), (tokens, lengths) in zip(tallies.items(), sides, strict=True):
                tokens, lengths = tokens[np.repeat(fits, lengths)], lengths[fits]
                ends = (tally.tokens.sum() + np.cumsum(lengths)).astype("<i8")
                paths = Side.paths(folder, index, language)
                for path, values in zip(paths, (tokens, ends), strict=True):
                    with path.open("ab") as file:
                        file.write(values.tobytes())  # `tofile` can hide a full disk
                tally.add(tokens, lengths)
    if not tallies[text.languages[0]].sentences:
        raise nothing_left(corpus)
    return tallies


def nothing_left(corpus: Cleaner) -> InputError:
    remedies = {"too_long": "data.max_length and method.max_length", "overlap": "data.drop_overlap"}
    keys = " and ".join(key for reason, key in remedies.items() if corpus.dropped[reason])
    unit = "pair" if len(corpus.text.languages) > 1 else "line"
    return InputError(
        f"{corpus.text.name}: no {unit} is left after dropping {reasons_text(corpus.dropped)}"
        + (f"; see {keys}" if keys else "")
    )


def encode_flat(
    vocabulary: Vocabulary, lines: Sequence[str]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Return all tokens and each line's length. For speed, each distinct word is encoded once."""
    text = pyarrow.array(lines, pyarrow.large_string())
    # No token spans a single space. A line with wider gaps is encoded in one piece.
    whole = compute.match_substring_regex(text, WIDE_GAP)
    marked = compute.if_else(whole, text, compute.replace_substring(text, " ", "\n"))
    sentences = compute.split_pattern(marked, "\n")
    words = sentences.flatten().dictionary_encode()
    spellings = vocabulary.encode(words.dictionary.to_pylist())
    encoded = pyarrow.array(spellings, pyarrow.large_list(pyarrow.int32())).take(words.indices)
    ends = encoded.offsets.to_numpy()[sentences.offsets.to_numpy()]
    return encoded.flatten().to_numpy(), np.diff(ends)


def _sample(kept: Mask, size: int) -> Mask:
    """Draw kept rows with a fixed seed, so that runs of any seed share a vocabulary."""
    indices = np.flatnonzero(kept)
    if len(indices) <= size:
        return kept
    sample = np.zeros_like(kept)
    sample[np.random.default_rng(0).choice(indices, size, replace=False)] = True
    return sample
