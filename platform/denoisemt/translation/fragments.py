"""Translating what is less than a sentence: a word, a title, a label or a list item.

A model that was trained on sentences waits for a full stop, and repeats itself until it has written
a sentence's worth. So a fragment is also given with a full stop, and a word also several times
over. Of the translations, whole or without their repeats and last words, the one is used that says
most about the source, and least that the others do not.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from denoisemt.models.lengths import SPREAD
from denoisemt.translation.batches import Pair, Runner
from denoisemt.translation.pieces import sentence_terminals
from denoisemt.translation.searching import Hypothesis, search
from denoisemt.translation.unseen import put_back, set_aside
from denoisemt.translation.words import Range, word_ranges

FEW_WORDS, MOST_WORDS = 2, 8  # in a fragment with a full stop, and in one without
COPIES = 3
LONGEST_REPEAT = 8  # in words
# This much of a token's log-probability without the source is subtracted, or `A.` would win.
FLUENCY_WEIGHT = 0.9
SURE = math.log(0.6)  # The model's own answer stands if each of its tokens is likelier than this.
# In nats: for a repeated token, for e times the usual length, and for changing the model's answer.
REPEAT_COST, LENGTH_COST, CHANGE_COST = 12.0, 10.0, 1.0
INVENTION_COST = 10.0  # for a token, times the share of a word's readings that lack it


class _Reading(NamedTuple):
    source: str  # what the model is given
    tidy: Callable[[str], str] = str  # for its translation
    most_words: int | None = None  # of that translation, as the rest may be invented


class _Fragment(NamedTuple):
    sentence: str  # the fragment with a full stop
    ending: str | None  # what replaces the translation's full stop, such as a colon; None keeps it
    readings: list[_Reading]  # The first is the fragment as it is.

    def finished(self, reading: _Reading, found: Hypothesis) -> Hypothesis:
        text = reading.tidy(found.text)
        if cut := _words(text)[(reading.most_words or len(text)) - 1 :]:
            text = text[: cut[0][1]] + text[cut[-1][1] :]
        was_loop = 2 * len(text) < len(found.text)  # Then the length limit cut only repeats.
        if self.ending is not None:
            text = (text.rstrip(f"{sentence_terminals()} :;,") or text) + self.ending
        return Hypothesis(text, found.score, found.truncated and not was_loop)


def search_any(
    runner: Runner, sentences: Collection[str], count: int | None
) -> dict[str, list[Hypothesis]]:
    """Search sentences and fragments alike. Unseen characters bypass the model."""
    parsed = {each: set_aside(each, runner) for each in sentences}
    found = _search(runner, {text for text, _ in parsed.values()}, count)
    return {
        each: [one._replace(text=put_back(one.text, aside)) for one in found[text]]
        for each, (text, aside) in parsed.items()
    }


def _search(
    runner: Runner, sentences: Collection[str], count: int | None
) -> dict[str, list[Hypothesis]]:
    stop = runner.trained.conventions.typography(runner.leg[0]).full_stop
    # The choice of a reading must not depend on `count`.
    # Last words are only suspect where a word usually becomes a word or two.
    may_cut = max(runner.typical_ratio, runner.largest_ratio / SPREAD**2) < 2
    fragments = {each: own for each in sentences if (own := _fragment(each, stop, may_cut))}
    tried = search(runner, fragments, count and 1)
    unsure = _unsure(runner, {each: own[0].text for each, own in tried.items()})
    fragments = {each: fragments[each] for each in unsure}
    sources = {each.source for own in fragments.values() for each in own.readings}
    tried |= search(runner, sources - tried.keys(), count and 1)
    chosen = dict(zip(fragments, _choose(runner, fragments.values(), tried), strict=True))

    found = tried if count in (None, 1) else {}
    wanted = {chosen[each].source if each in chosen else each for each in sentences}
    found |= search(runner, wanted - found.keys(), count)
    return {each: found[each] for each in sentences if each not in chosen} | {
        each: [fragments[each].finished(reading, one) for one in found[reading.source]]
        for each, reading in chosen.items()
    }


def without_repeats(text: str, *, apart: bool = False) -> str:
    """Remove each word or phrase that follows itself, and with `apart` any second use of a word."""
    kept: list[str] = []
    parts, done = list[str](), 0
    for start, end in _words(text):
        kept.append(text[start:end].casefold())
        parts.append(text[done:end])
        done = end
        for size in range(1, LONGEST_REPEAT + 1):
            if kept[-size:] == kept[-2 * size : -size]:
                del kept[-size:], parts[-size:]
                break
        else:
            if apart and kept[-1] in kept[:-1]:
                del kept[-1], parts[-1]
    return "".join(parts) + text[done:]


def _words(text: str) -> list[Range]:
    return [(start, end) for start, end in word_ranges(text) if text[start].isalnum()]


def _is_open(text: str) -> bool:
    """Say whether no full stop, or other such mark, follows the last word."""
    ending = takewhile(lambda each: not each.isalnum(), reversed(text))
    return not any(each in sentence_terminals() for each in ending)


def _fragment(text: str, stop: str, may_cut: bool) -> _Fragment | None:
    words = len(_words(text))
    is_open, is_short = bool(stop) and _is_open(text), words <= FEW_WORDS
    if not 0 < words <= MOST_WORDS or not (is_open or is_short):
        return None
    is_open |= bool(stop) and text.endswith(("!", "?"))  # A model may know only statements.
    body = text.rstrip(" :;,：；，!?") if is_open else text.rstrip(f"{sentence_terminals()} ")
    sentence = body + stop if is_open else text
    readings = [_Reading(text), _Reading(sentence)]
    if without_repeats(text) == text:
        copies = [(body + gap) * (COPIES - 1) + sentence for gap in (" ", ", ") if is_short]
        tidy = partial(without_repeats, apart=is_short)
        sizes = [None, *range(words, 2 * words + 2)] if is_short and may_cut else [None]
        readings += [_Reading(each, tidy, n) for n in sizes for each in (text, sentence, *copies)]
    return _Fragment(sentence, text[len(body) :].strip() if is_open else None, readings)


def _unsure(runner: Runner, answers: Mapping[str, str]) -> Iterator[str]:
    """Yield the sources whose translation ends otherwise than they do, or has a doubtful token."""
    alike = {a: _pair(runner, a, b) for a, b in answers.items() if _is_open(a) == _is_open(b)}
    scores = _log_probabilities(runner, alike.values())
    return (each for each in answers if each not in alike or min(scores[alike[each]]) < SURE)


def _choose(
    runner: Runner, fragments: Collection[_Fragment], tried: Mapping[str, list[Hypothesis]]
) -> Iterator[_Reading]:
    """Score each reading's translation as a sentence, which is what the model can judge."""
    stop = runner.trained.conventions.typography(runner.leg[1]).full_stop
    usual = max(runner.largest_ratio, SPREAD * runner.typical_ratio)

    def pair(fragment: _Fragment, reading: _Reading) -> Pair:
        judged = fragment._replace(ending=None if fragment.ending is None else stop)
        text = judged.finished(reading, tried[reading.source][0]).text
        return _pair(runner, fragment.sentence, text)

    def blind(pair: Pair) -> Pair:
        return (runner.vocabulary.unk,) * len(pair[0]), pair[1]

    def spelled(pair: Pair) -> list[str]:
        return [runner.vocabulary.piece(token).casefold() for token in pair[1]]

    def merit(pair: Pair, whole: Collection[set[str]]) -> float:
        source_size, size = (max(1, len(each) - bool(stop)) for each in pair)
        surplus = max(0.0, math.log(size / (usual * source_size)))
        total = sum(scores[pair]) - LENGTH_COST * surplus
        pieces, agreed = spelled(pair)[:size], set.intersection(*whole) if whole else set()
        total -= INVENTION_COST * len(agreed - {*spelled(pair)})  # Leaving those out is as bad.
        for index, piece in enumerate(pieces):
            total -= INVENTION_COST * sum(piece not in each for each in whole) / max(1, len(whole))
            if piece not in pieces[:index]:
                total -= FLUENCY_WEIGHT * scores[blind(pair)][index]
            elif surplus or piece == pieces[index - 1]:
                total -= REPEAT_COST
        return total

    pairs = [{each: pair(own, each) for each in own.readings} for own in fragments]
    rivals = [each for own in pairs if len({*own.values()}) > 1 for each in own.values()]
    scores = _log_probabilities(runner, [*rivals, *map(blind, rivals)])
    for own in pairs:
        first, *others = own
        if len({*own.values()}) > 1:
            is_short = len(_words(first.source)) <= FEW_WORDS
            whole = [{*spelled(own[each])} for each in own if is_short and not each.most_words]
            merits = {
                each: merit(own[each], whole) - CHANGE_COST * (each in others) for each in own
            }
            first = max(merits, key=merits.__getitem__)
        yield first


def _pair(runner: Runner, source: str, target: str) -> Pair:
    """No model can score an empty target, so the unknown token stands for it."""
    (first,), (second,) = (
        runner.source_vocabulary.encode([source]),
        runner.target_vocabulary.encode([target]),
    )
    most = runner.max_length
    return tuple(first[:most]), tuple(second[:most] or [runner.vocabulary.unk])


def _log_probabilities(runner: Runner, pairs: Iterable[Pair]) -> dict[Pair, list[float]]:
    return runner.run(lambda batch: runner.model.log_probabilities(batch).tolist(), pairs)
