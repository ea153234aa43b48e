"""From cleaned text to a vocabulary, and to files of token ids."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute

from denoisemt.base.errors import InputError
from denoisemt.data.cleaning import Cleaner, Mask, usual_ratio
from denoisemt.data.counts import Tally, reasons_text
from denoisemt.data.prepared import Side
from denoisemt.data.progress import with_progress
from denoisemt.data.tokenizers.lossless import learn_lossless
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.tokenizers.wordpiece import learn_wordpiece
from denoisemt.data.vocabulary import Vocabulary

SAMPLE_CHARACTERS = 2000  # of a line: learning is slow on huge words
RATIO_ROWS = 2000
_SPACE = r"[\s\pZ\v\x85]"
WIDE_GAP = f"(^|{_SPACE}) | ($|{_SPACE})"

Flat = tuple[NDArray[np.int32], NDArray[np.int64]]  # all tokens, and each sentence's length

log = logging.getLogger(__name__)


def learn_vocabulary(
    corpora: Sequence[Cleaner], languages: Sequence[str], settings: TokenizerSettings
) -> Vocabulary:
    """Corpora share the sample equally, and what a small one cannot fill goes to the others."""
    samples, room = [], settings.sample_size
    for done, corpus in enumerate(sorted(corpora, key=lambda each: int(each.kept.sum()))):
        sides = len(corpus.text.languages)
        sample = _sample(corpus.kept, max(1, room // (len(corpora) - done) // sides))
        samples.append((corpus.text, sample))
        room -= int(sample.sum()) * sides

    def lines() -> Iterator[str]:
        for text, sample in samples:
            for columns in text.columns(sample):
                yield from (line[:SAMPLE_CHARACTERS] for line in chain(*columns))

    log.info("Learning a vocabulary from %s sentences", f"{settings.sample_size - room:,}")
    learn = learn_wordpiece if settings.kind == "wordpiece" else learn_lossless
    return learn(lines, languages, settings)


def write_tokens(
    corpus: Cleaner, vocabulary: Vocabulary, folder: Path, index: int
) -> dict[str, Tally]:
    text = corpus.text
    probe = text.rows(np.flatnonzero(_sample(corpus.kept, RATIO_ROWS)).tolist())
    ratio = usual_ratio([flat(vocabulary, side)[1].tolist() for side in zip(*probe, strict=True)])
    tallies = {language: Tally(vocabulary) for language in text.languages}
    for language in tallies:
        np.zeros(1, "<i8").tofile(Side.paths(folder, index, language)[1])

    total = int(corpus.kept.sum())
    batches = text.columns(corpus.kept)
    # The library lets go of the interpreter, so the two sides overlap.
    with ThreadPoolExecutor(len(tallies)) as pool:
        for columns in with_progress(batches, text.name, "tokenized", lambda c: len(c[0]), total):
            sides = list(pool.map(lambda lines: flat(vocabulary, lines), columns))
            fits = corpus.fitting(np.stack([lengths for _, lengths in sides]), ratio)
            for (language, tally), (tokens, lengths) in zip(tallies.items(), sides, strict=True):
                tokens, lengths = tokens[np.repeat(fits, lengths)], lengths[fits]
                ends = (tally.tokens.sum() + np.cumsum(lengths)).astype("<i8")
                paths = Side.paths(folder, index, language)
                for path, values in zip(paths, (tokens, ends), strict=True):
                    with path.open("ab") as file:
                        values.tofile(file)
                tally.add(tokens, lengths)
    if not tallies[text.languages[0]].sentences:
        raise nothing_left(corpus)
    return tallies


def nothing_left(corpus: Cleaner) -> InputError:
    remedies = {"too_long": "data.max_length", "overlap": "data.drop_overlap"}
    keys = " and ".join(key for reason, key in remedies.items() if corpus.dropped[reason])
    unit = "pair" if len(corpus.text.languages) > 1 else "line"
    return InputError(
        f"{corpus.text.name}: no {unit} is left after dropping {reasons_text(corpus.dropped)}"
        + (f"; see {keys}" if keys else "")
    )


def flat(vocabulary: Vocabulary, lines: Sequence[str]) -> Flat:
    """What `vocabulary.encode` gives, several times as fast: each distinct word is encoded once."""
    text = pyarrow.array(lines, pyarrow.large_string())
    # No token spans a lone space. A line with wider gaps goes whole, as one word.
    whole = compute.match_substring_regex(text, WIDE_GAP)
    marked = compute.if_else(whole, text, compute.replace_substring(text, " ", "\n"))
    sentences = compute.split_pattern(marked, "\n")
    words = sentences.flatten().dictionary_encode()
    spellings = vocabulary.encode(words.dictionary.to_pylist())
    encoded = pyarrow.array(spellings, pyarrow.large_list(pyarrow.int32())).take(words.indices)
    ends = encoded.offsets.to_numpy()[sentences.offsets.to_numpy()]
    return encoded.flatten().to_numpy(), np.diff(ends)


def _sample(kept: Mask, size: int) -> Mask:
    """From all over the corpus. The seed is fixed, so that runs of any seed share a vocabulary."""
    places = np.flatnonzero(kept)
    if len(places) <= size:
        return kept
    sample = np.zeros_like(kept)
    sample[np.random.default_rng(0).choice(places, size, replace=False)] = True
    return sample
