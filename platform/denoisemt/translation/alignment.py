"""Word alignment by occlusion: hide a source word, and see which target words get less likely.

Li et al. (2019) call this prediction difference. It needs only a model's scores for a pair.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from denoisemt.data.vocabulary import Vocabulary
from denoisemt.translation.batches import Pair, Runner, Tokens
from denoisemt.translation.words import covered, word_ranges

DIAGONAL = 1.0  # nats for a whole sentence's distance; it decides where the model shows no link


class Link(NamedTuple):
    source: int  # the index of the source word that a target word translates
    strength: float  # in nats


def align(runner: Runner, pairs: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[Link]]:
    """Return a link for each word of each translation."""
    sources = {text: _tokens_and_words(runner.source_vocabulary, text) for text, _ in pairs}
    targets = {text: _tokens_and_words(runner.target_vocabulary, text) for _, text in pairs}
    trials = {pair: _occluded(runner, sources[pair[0]], targets[pair[1]][0]) for pair in pairs}
    scores = runner.log_probabilities(each for own in trials.values() for each in own)
    links = {}
    for (source, target), own in trials.items():
        words, target_words = max(1, len(sources[source][1])), targets[target][1]
        drops = np.zeros((words, len(target_words)))
        if own:
            by_token = np.subtract(scores[own[0]], [scores[each] for each in own[1:]])
            # The first token of a word decides it, and the others mostly follow from that one.
            for word, tokens in enumerate(target_words):
                drops[:, word] = by_token[:, tokens].max(1, initial=0)
        places = (np.arange(len(target_words)) + 0.5) / max(1, len(target_words))
        distances = abs((np.arange(words)[:, None] + 0.5) / words - places)
        best = (drops - DIAGONAL * distances).argmax(0)
        links[source, target] = [Link(int(i), float(drops[i, j])) for j, i in enumerate(best)]
    return links


def _tokens_and_words(vocabulary: Vocabulary, text: str) -> tuple[Tokens, list[list[int]]]:
    """Return the tokens, and for each word the indices of those that overlap it."""
    encoding, ranges = vocabulary.tokenizer.encode(text), word_ranges(text)
    words: list[list[int]] = [[] for _ in ranges]
    for index, offsets in enumerate(encoding.offsets):
        for word in range(*covered(ranges, offsets)):
            words[word].append(index)
    return tuple(encoding.ids), words


def _occluded(
    runner: Runner, source: tuple[Tokens, Sequence[Sequence[int]]], target: Tokens
) -> list[Pair]:
    """Return the pair, then a copy without each source word; or nothing if it is too long."""
    tokens, words = source
    if not (words and target) or max(len(tokens), len(target)) > runner.max_length:
        return []
    unknown = runner.vocabulary.unk
    return [
        (tuple(unknown if index in hidden else each for index, each in enumerate(tokens)), target)
        for hidden in ((), *words)
    ]
