"""Inducing a prepared corpus's lexicon, with any word lists and vectors that the user gives."""

import logging
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import normalize, pad

from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import atomic
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings, LanguagePair
from denoisemt.data.sources import locate_file
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.training.lexicon.induction import Matcher
from denoisemt.training.lexicon.language_model import LanguageModel, Numbers, with_boundaries
from denoisemt.training.lexicon.options import Options, list_options
from denoisemt.training.lexicon.orthography import Orthography
from denoisemt.training.lexicon.statistical import save_statistics
from denoisemt.training.lexicon.stored import Lexicon, pair_folders
from denoisemt.training.lexicon.vectors import read_vectors
from denoisemt.training.lexicon.word_lists import read_word_list
from denoisemt.training.lexicon.words import Words

MAX_WORDS = 5000
MAX_CHOICES, RARE_CHOICES = 8, 4
TEMPERATURE = 0.03  # turns similarities into probabilities
ENTRY_WEIGHT = 0.25  # is added to the probability of a word's own entry
MAX_SENTENCES = 200_000  # of each file, spread evenly over it

log = logging.getLogger(__name__)


def prepare_lexicon(
    data: DataSettings, corpus: PreparedCorpus, cache: Path, *, statistics: bool
) -> None:
    """Write `corpus.lexicon`, and perhaps `corpus.statistics`. The cache key covers this code."""
    with FileLock(corpus.folder.with_suffix(".lock")):
        if corpus.lexicon.exists():
            return
        orthographies, words = {}, {}
        for language in data.languages:
            orthographies[language], words[language] = _words(corpus, language)
        texts = {
            k: with_boundaries(v.sentences(), len(v) + 1) for k, v in words.items() if statistics
        }
        options: dict[LanguagePair, Options] = {}
        with atomic(corpus.lexicon) as draft:
            for pair, name in pair_folders(data.languages).items():
                log.info("Inducing a lexicon for %s-%s", *pair)
                own = {language: words[language] for language in pair}
                lexicon, scores = _induce(data, corpus, cache, own, orthographies)
                lexicon.save(draft / name)
                if statistics:
                    options |= _options(lexicon, own, scores, texts)
            if statistics:
                spellings = {language: each.spellings for language, each in words.items()}
                save_statistics(corpus.statistics, spellings, texts, options)


def _induce(
    data: DataSettings,
    corpus: PreparedCorpus,
    cache: Path,
    words: dict[str, Words],
    orthographies: dict[str, Orthography],
) -> tuple[Lexicon, Tensor]:
    """Return the lexicon of the two languages in `words`, and all their words' similarities."""
    languages = [*words]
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
        _token_vectors(words[x], each, corpus.vocabulary.of_language(x), orthographies[x])
        for x, each in zip(languages, alignment.vectors, strict=True)
    ]
    padded = [pad(each, (0, 0, 0, corpus.vocabulary.size - len(each))) for each in tables]
    written = {language: orthographies[language] for language in languages}
    return Lexicon(entries, choices, torch.stack(padded), written), alignment.scores


def _options(
    lexicon: Lexicon, words: dict[str, Words], scores: Tensor, texts: dict[str, Numbers]
) -> dict[LanguagePair, Options]:
    """A word that the lexicon has no choices for may become any of its most similar words."""
    found = {}
    for (source, target), similar in zip(permutations(words), (scores, scores.T), strict=True):
        best = similar.topk(min(RARE_CHOICES, similar.shape[1]))
        weights = (best.values / TEMPERATURE).softmax(1).tolist()
        rows = zip(best.indices.tolist(), weights, strict=True)
        choices = {word: dict(zip(*row, strict=True)) for word, row in enumerate(rows)}
        numbers = words[target].numbers
        for word, spelling in enumerate(words[source].spellings):
            given = lexicon.choices[source].get(spelling, {})
            if known := {numbers[each]: p for each, p in given.items() if each in numbers}:
                choices[word] = {each: p / sum(known.values()) for each, p in known.items()}
        own, other = (words[each].log_frequencies.exp().numpy() for each in (source, target))
        model = LanguageModel(texts[target], len(other) + 2)
        found[source, target] = list_options(choices, own, other, model)
    return found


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


def _words(corpus: PreparedCorpus, language: str) -> tuple[Orthography, Words]:
    lines = [
        corpus.vocabulary.decode(side.sentence(row))
        for side in corpus.monolingual
        if side.language == language
        for row in range(0, len(side), -(-len(side) // MAX_SENTENCES))
    ]
    if not any(lines):
        raise InputError(f"no word of the {language} text is known; raise tokenizer.vocab_size")
    orthography = Orthography.of(lines) if corpus.vocabulary.lossless else Orthography()
    split = orthography.split if orthography.lossless else str.split
    return orthography, Words.of([split(line.lower()) for line in lines], MAX_WORDS)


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
        left, right = (
            {key: words[each].spellings[n] for key, n in words[each].normalised.items()}
            for each in (own, other)
        )
        straight = sum((a in left) + (b in right) for a, b in pairs)
        if sum((b in left) + (a in right) for a, b in pairs) > straight:
            raise InputError(
                f"{source.name}: its first column looks like {other}, not {own}; "
                f"make it the word_list of {other}"
            )
        if not straight:
            raise InputError(f"{source.name}: holds no word of the training text")
        pairs = [(left.get(a, a), right.get(b, b)) for a, b in pairs]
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


def _token_vectors(
    words: Words, vectors: Tensor, vocabulary: Vocabulary, orthography: Orthography
) -> Tensor:
    """Return each token's vector: the count-weighted mean of the words that contain it."""
    encoded = vocabulary.encode(orthography.forms.get(word, word) for word in words.spellings)
    owners = torch.repeat_interleave(torch.tensor([len(tokens) for tokens in encoded]))
    tokens = torch.tensor([token for tokens in encoded for token in tokens])
    table = torch.zeros(vocabulary.size, vectors.shape[1])
    table.index_add_(0, tokens, (vectors * words.counts[:, None])[owners])
    return normalize(table)
