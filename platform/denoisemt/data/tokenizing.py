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

from denoisemt.data.cleaning import Mask, TrainingText
from denoisemt.data.counts import Count, Tally, count_of
from denoisemt.data.normalisation import NORMALIZER, WITHOUT_ANY_MARK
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
    corpora: Sequence[TrainingText], languages: Sequence[str], settings: TokenizerSettings
) -> Vocabulary:
    log.info("Learning a vocabulary")
    lines = _sampled_lines(corpora, languages, settings.sample_size)
    if settings.kind == "lossless":
        return learn_lossless(lines, languages, settings)
    normalizer = NORMALIZER if corpora[0].rules.keep_script_marks else WITHOUT_ANY_MARK
    return learn_wordpiece(lines, languages, settings, normalizer)


def grow_vocabulary(
    corpora: Sequence[TrainingText], languages: Sequence[str], parent: Vocabulary
) -> Vocabulary:
    """Return a trained model's vocabulary, with tokens for what it lacks: characters, languages."""

    def lines_of(wanted: Sequence[str]) -> Callable[[], Iterator[str]]:
        own = [each for each in corpora if set(each.languages) & set(wanted)]
        return _sampled_lines(own, wanted, TokenizerSettings.sample_size)

    def with_characters(vocabulary: Vocabulary, wanted: Iterable[str]) -> Vocabulary:
        for language in wanted if corpora[0].rules.add_characters else ():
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
    corpora: Sequence[TrainingText], languages: Sequence[str], size: int
) -> Callable[[], Iterator[str]]:
    """Take an equal sample of each corpus. Larger ones make up for any that is too small."""
    samples, room = [], size
    for done, corpus in enumerate(sorted(corpora, key=lambda each: int(each.kept.sum()))):
        sides = len(corpus.languages)
        sample = _sample(corpus.kept, max(1, room // (len(corpora) - done) // sides))
        samples.append((corpus, sample))
        room -= int(sample.sum()) * sides

    def lines() -> Iterator[str]:
        for text, sample in samples:
            for columns in text.columns(sample):
                named = zip(text.languages, columns, strict=True)
                wanted = (column for language, column in named if language in languages)
                yield from (line[:SAMPLE_CHARACTERS] for line in chain(*wanted))

    return lines


def write_tokens(
    text: TrainingText, vocabulary: Vocabulary, folder: Path, index: int
) -> tuple[Count, dict[str, Tally]]:
    """Write the kept rows whose lengths fit, and count them."""
    # One script may take several times as many tokens as another, so the ratio is measured.
    sample = text.rows(np.flatnonzero(_sample(text.kept, RATIO_ROWS)).tolist())
    own = [*map(vocabulary.of_language, text.languages)]
    sizes = np.stack([n for _, n in map(encode_flat, own, zip(*sample, strict=True))])
    sizes = sizes[:, sizes.all(0)]
    ratio = float(np.median(sizes[0] / sizes[-1])) if sizes.size else 1.0
    tallies = {language: Tally(vocabulary) for language in text.languages}
    for language in tallies:
        Side.paths(folder, index, language)[1].write_bytes(np.zeros(1, "<i8").tobytes())

    total, batches = int(text.kept.sum()), text.columns(text.kept)
    first: list[str] = []
    # The tokenizer releases the GIL, so threads encode both sides at once.
    with ThreadPoolExecutor(len(tallies)) as pool:
        for columns in with_progress(batches, text.name, "tokenized", lambda c: len(c[0]), total):
            sides = list(pool.map(encode_flat, own, columns))
            fits = text.check_lengths(np.stack([lengths for _, lengths in sides]), ratio)
            first = first or [column[int(fits.argmax())] for column in columns if fits.any()]
            for (language, tally), (tokens, lengths) in zip(tallies.items(), sides, strict=True):
                tokens, lengths = tokens[np.repeat(fits, lengths)], lengths[fits]
                ends = (tally.tokens.sum() + np.cumsum(lengths)).astype("<i8")
                paths = Side.paths(folder, index, language)
                for path, values in zip(paths, (tokens, ends), strict=True):
                    with path.open("ab") as file:
                        file.write(values.tobytes())  # `tofile` can hide a full disk
                tally.add(tokens, lengths)
    if not first:
        raise text.nothing_left()
    return count_of("train", tallies, text.dropped, first), tallies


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
