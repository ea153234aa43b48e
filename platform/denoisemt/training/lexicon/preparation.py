"""Inducing a prepared corpus's lexicon, with any word lists and vectors that the user gives."""

import logging
from collections import defaultdict
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import normalize

from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import atomic
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings
from denoisemt.data.sources import locate_file
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.training.lexicon.induction import Matcher
from denoisemt.training.lexicon.stored import Lexicon
from denoisemt.training.lexicon.vectors import read_vectors
from denoisemt.training.lexicon.word_lists import read_word_list
from denoisemt.training.lexicon.words import Words

MAX_WORDS = 5000
MAX_CHOICES = 8
ENTRY_WEIGHT = 0.25  # is added to the probability of a word's own entry
MAX_SENTENCES = 200_000  # of each file, spread evenly over it

log = logging.getLogger(__name__)


def prepare_lexicon(data: DataSettings, corpus: PreparedCorpus, cache: Path) -> None:
    """Write `corpus.lexicon` if it is missing. The corpus's cache key covers this code."""
    with FileLock(corpus.folder.with_suffix(".lock")):
        if not corpus.lexicon.exists():
            log.info("Inducing a lexicon")
            lexicon = _induce(data, corpus, cache)
            with atomic(corpus.lexicon) as draft:
                lexicon.save(draft)


def _induce(data: DataSettings, corpus: PreparedCorpus, cache: Path) -> Lexicon:
    languages = corpus.vocabulary.languages
    words = {language: _words(corpus, language) for language in languages}
    listed = _listed(data, words, cache)
    matcher = Matcher(words[languages[0]], words[languages[1]], listed)
    vectors = _vectors(data, words, cache)
    alignment = matcher.by_vectors(*vectors) if vectors else matcher.by_context()

    entries, choices = {}, {}
    for side, language in enumerate(languages):
        own, other = words[language], words[languages[1 - side]]
        found = (other.spellings[number] for number in alignment.translations[side].tolist())
        entries[language] = dict(zip(own.spellings, found, strict=True))
        choices[language] = _choices(entries[language], other, alignment.probabilities[side])
        for word, translations in _grouped(listed, side, other).items():
            entries[language][word] = translations[0]
            choices[language][word] = dict.fromkeys(translations, 1.0)
    tables = [
        _token_vectors(words[language], each, corpus.vocabulary)
        for language, each in zip(languages, alignment.vectors, strict=True)
    ]
    return Lexicon(entries, choices, torch.stack(tables))


def _choices(entries: dict[str, str], other: Words, table: Tensor) -> dict[str, dict[str, float]]:
    """Return each core word's likeliest translations, given a table of their probabilities."""
    likeliest = table.topk(min(MAX_CHOICES, table.shape[1]))
    rows = zip(likeliest.indices.tolist(), normalize(likeliest.values, p=1).tolist(), strict=True)
    choices = {}
    for (word, entry), row in zip(entries.items(), rows, strict=False):
        weights = {other.spellings[n]: round(p, 4) for n, p in zip(*row, strict=True)}
        choices[word] = weights | {entry: weights.get(entry, 0) + ENTRY_WEIGHT}
    return choices


def _grouped(listed: list[tuple[str, str]], side: int, other: Words) -> dict[str, list[str]]:
    """Return each listed word's translations: those that the other text uses, or else all."""
    grouped, used = defaultdict(list), other.numbers
    for pair in listed:
        if " " not in pair[side]:
            grouped[pair[side]].append(pair[1 - side])
    return {word: [t for t in found if t in used] or found for word, found in grouped.items()}


def _words(corpus: PreparedCorpus, language: str) -> Words:
    sentences = [
        corpus.vocabulary.decode(side.sentence(row)).split()
        for side in corpus.monolingual
        if side.language == language
        for row in range(0, len(side), -(-len(side) // MAX_SENTENCES))
    ]
    if not any(sentences):
        raise InputError(f"no word of the {language} text is known; raise tokenizer.vocab_size")
    return Words.of(sentences, MAX_WORDS)


def _listed(data: DataSettings, words: dict[str, Words], cache: Path) -> list[tuple[str, str]]:
    """Return the pairs of all word lists, with the first language on the left."""
    listed = []
    for entry in data.monolingual:
        if not entry.word_list:
            continue
        source = locate_file(data.root, entry.word_list, cache)
        own = entry.language
        (other,) = set(words) - {own}
        pairs = read_word_list(source, (own, other))
        left, right = words[own].numbers, words[other].numbers
        straight = sum((a in left) + (b in right) for a, b in pairs)
        if sum((b in left) + (a in right) for a, b in pairs) > straight:
            raise InputError(
                f"{source.name}: its first column looks like {other}, not {own}; "
                f"make it the word_list of {other}"
            )
        if not straight:
            raise InputError(f"{source.name}: holds no word of the training text")
        listed += pairs if own == data.languages[0] else [(b, a) for a, b in pairs]
    return listed


def _vectors(data: DataSettings, words: dict[str, Words], cache: Path) -> list[Tensor]:
    files = {entry.language: entry.vectors for entry in data.monolingual if entry.vectors}
    if not files:
        return []
    sources = [locate_file(data.root, files[language], cache) for language in words]
    first, second = map(read_vectors, sources, words.values())
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"{sources[0].name} has vectors of {first.shape[1]} numbers, "
            f"but {sources[1].name} of {second.shape[1]}"
        )
    return [first, second]


def _token_vectors(words: Words, vectors: Tensor, vocabulary: Vocabulary) -> Tensor:
    """Return each token's vector: the count-weighted mean of the words that contain it."""
    encoded = vocabulary.encode(words.spellings)
    owners = torch.repeat_interleave(torch.tensor([len(tokens) for tokens in encoded]))
    tokens = torch.tensor([token for tokens in encoded for token in tokens])
    table = torch.zeros(vocabulary.size, vectors.shape[1])
    table.index_add_(0, tokens, (vectors * words.counts[:, None])[owners])
    return normalize(table)
