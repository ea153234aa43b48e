"""Scoring how likely one line is to be the translation of another."""

import math
from collections.abc import Sequence
from statistics import fmean

from denoisemt.models.base import IMPOSSIBLE
from denoisemt.translation.batches import Pair, Runner, Tokens
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.spans import MARKER, mark_spans

# This much of a line's log-probability without its source is subtracted, or any fluent line wins.
FLUENCY_WEIGHT = 0.5


def score_pairs(runner: Runner, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
    """Return each pair's mean score over both directions, if the model has learned both."""
    trained, (first, second) = runner.trained, runner.leg
    sides = _tokens(trained, sources, first), _tokens(trained, targets, second)
    source, target = (trained.vocabulary.languages[each] for each in runner.leg)
    forward, backward = trained.is_zero_shot(source, target), trained.is_zero_shot(target, source)
    scores = [_one_way(runner, *sides)] if forward <= backward else []
    if backward <= forward:
        scores.append(_one_way(Runner(trained, (second, first), runner.batch_size), *sides[::-1]))
    return [fmean(each) for each in zip(*scores, strict=True)]


def _tokens(trained: TrainedModel, lines: Sequence[str], language: int) -> list[Tokens]:
    """Encode lines in the training text's spelling, without the spans that are never translated."""
    typography = trained.conventions.typography(language)
    casing, texts = trained.conventions.casing(language), []
    for line in lines:
        marked, _ = mark_spans(line, entities=not typography.has_entities)
        text = casing.recase(typography.normalise(MARKER.sub(" ", marked))).readings[0]
        texts.append(MARKER.sub("", text) or line.strip())
    return [*map(tuple, trained.vocabulary.of_language(language).encode(texts))]


def _one_way(runner: Runner, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> list[float]:
    def blind(pair: Pair) -> Pair:
        return (runner.vocabulary.unk,) * len(pair[1]), pair[1]

    lines = [_pieces(*pair, runner.max_length) for pair in zip(sources, targets, strict=True)]
    whole = [pair for pieces in lines for pair in pieces if all(pair)]
    found = runner.log_probabilities([*whole, *map(blind, whole)])
    scores = {x: fmean(found[x]) - FLUENCY_WEIGHT * fmean(found[blind(x)]) for x in whole}
    return [fmean(scores.get(pair, IMPOSSIBLE) for pair in pieces) for pieces in lines]


def _pieces(source: Tokens, target: Tokens, limit: int) -> list[Pair]:
    """Cut both sides of a long pair into as many equal parts."""
    count = max(1, math.ceil(max(len(source), len(target)) / limit))

    def part(tokens: Tokens, index: int) -> Tokens:
        return tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count]

    return [(part(source, index), part(target, index)) for index in range(count)]
