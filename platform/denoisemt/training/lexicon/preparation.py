"""Inducing a prepared corpus's lexicon, with any word lists and vectors that the user gives."""

import logging
from collections import Counter, defaultdict
from pathlib import Path

import torch
from filelock import FileLock
from safetensors.numpy import save
from torch import Tensor
from torch.nn.functional import normalize, pad

from denoisemt.base.errors import InputError
from denoisemt.base.storage.files import atomic
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings, LanguagePair
from denoisemt.data.sources import locate_file
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.statistical.language_model import (
    LanguageModel,
    count_trigrams,
    with_boundaries,
)
from denoisemt.models.statistical.orthography import Orthography
from denoisemt.models.statistical.translator import Arrays, direction_arrays, language_arrays
from denoisemt.training.lexicon.induction import Matcher
from denoisemt.training.lexicon.options import list_options
from denoisemt.training.lexicon.rare import context_vectors, rare_choices
from denoisemt.training.lexicon.spelling import share_alphabet, with_keys
from denoisemt.training.lexicon.stored import Lexicon, pair_folders
from denoisemt.training.lexicon.vectors import read_vectors
from denoisemt.training.lexicon.word_lists import read_word_list
from denoisemt.training.lexicon.words import Words

MAX_WORDS, INDUCED_WORDS = 20_000, 5000
LEAST_AGREEMENT = 0.33  # Good lexicons had 0.5 to 0.7, and a useless one 0.23.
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
        choices: dict[LanguagePair, dict[str, dict[str, float]]] = {}
        with atomic(corpus.lexicon) as draft:
            for pair, name in pair_folders(data.languages).items():
                log.info("Inducing a lexicon for %s-%s", *pair)
                own = dict(zip(pair, with_keys(words[pair[0]], words[pair[1]]), strict=True))
                lexicon, alternatives = _induce(data, corpus, cache, own, orthographies)
                lexicon.save(draft / name)
                choices |= {way: alternatives[way[0]] for way in (pair, pair[::-1])}
            if statistics:
                with atomic(corpus.statistics) as file:
                    file.write_bytes(save(_statistics(words, orthographies, choices)))


def _induce(
    data: DataSettings,
    corpus: PreparedCorpus,
    cache: Path,
    words: dict[str, Words],
    orthographies: dict[str, Orthography],
) -> tuple[Lexicon, dict[str, dict[str, dict[str, float]]]]:
    """Return the lexicon of the two languages in `words`, and choices for all that it lists."""
    languages, listed = [*words], _listed(data, words, cache)
    frequent = {language: each.most_frequent(INDUCED_WORDS) for language, each in words.items()}
    matcher = Matcher(frequent[languages[0]], frequent[languages[1]], listed)
    vectors = _vectors(data, frequent, cache)
    alignment = matcher.by_vectors(*vectors) if vectors else matcher.by_context()
    if alignment.agreement < LEAST_AGREEMENT and not (listed or share_alphabet(*words.values())):
        raise InputError(
            f"the lexicon that the {' and '.join(languages)} texts give is too poor to start from "
            f"(its evidence agrees on {alignment.agreement:.0%} of frequent words, and "
            f"{LEAST_AGREEMENT:.0%} are needed); give each entry of data.monolingual its vectors, "
            "or one of them a word_list"
        )
    placed = [*map(context_vectors, words.values(), alignment.vectors)]

    entries, choices, alternatives = {}, {}, {}
    for side, language in enumerate(languages):
        own, other = words[language], words[languages[1 - side]]
        found = (other.spellings[number] for number in alignment.translations[side].tolist())
        entries[language] = dict(zip(own.spellings, found, strict=False))
        choices[language] = _choices(entries[language], other, alignment.probabilities[side])
        similar = _similar(own, other, alignment.scores.T if side else alignment.scores)
        ways = placed[side], placed[1 - side]
        for word, weights in rare_choices(own, other, ways, len(choices[language])):
            similar[word] = dict(Counter(similar.get(word, {})) + Counter(weights))
            entries[language][word] = max(similar[word], key=similar[word].__getitem__)
        for word, translations in _grouped(listed, side, other).items():
            entries[language][word] = translations[0]
            choices[language][word] = dict.fromkeys(translations, 1.0)
        alternatives[language] = similar | choices[language]
    tables = [
        _token_vectors(frequent[x], each, corpus.vocabulary.of_language(x), orthographies[x])
        for x, each in zip(languages, alignment.vectors, strict=True)
    ]
    padded = [pad(each, (0, 0, 0, corpus.vocabulary.size - len(each))) for each in tables]
    written = {language: orthographies[language] for language in languages}
    return Lexicon(entries, choices, torch.stack(padded), written), alternatives


def _statistics(
    words: dict[str, Words],
    orthographies: dict[str, Orthography],
    choices: dict[LanguagePair, dict[str, dict[str, float]]],
) -> Arrays:
    """Return the arrays of the statistical translator."""
    arrays, models = Arrays(), {}
    for language, own in words.items():
        size = len(own) + 2
        trigrams = count_trigrams(with_boundaries(own.sentences(), size - 1), size)
        models[language] = LanguageModel(*trigrams, size)
        arrays |= language_arrays(language, own.spellings, orthographies[language], trigrams)
    for (source, target), given in choices.items():
        numbers, numbered = words[target].numbers, {}
        for word, spelling in enumerate(words[source].spellings):
            weights = given.get(spelling, {}).items()
            if known := {numbers[each]: p for each, p in weights if each in numbers}:
                numbered[word] = {each: p / sum(known.values()) for each, p in known.items()}
        left, right = (words[each].log_frequencies.exp().numpy() for each in (source, target))
        options = list_options(numbered, left, right, models[target])
        arrays |= direction_arrays(source, target, options)
    return arrays


def _similar(own: Words, other: Words, scores: Tensor) -> dict[str, dict[str, float]]:
    """Return each induced word's most similar words, with probabilities."""
    best = scores.topk(min(RARE_CHOICES, scores.shape[1]))
    rows = zip(best.indices.tolist(), (best.values / TEMPERATURE).softmax(1).tolist(), strict=True)
    return {
        word: {other.spellings[n]: p for n, p in zip(*row, strict=True)}
        for word, row in zip(own.spellings, rows, strict=False)
    }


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
