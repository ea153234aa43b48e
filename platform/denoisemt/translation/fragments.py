"""Translating what is less than a sentence: a word, a title, a label or a list item.

A model that was trained on sentences waits for a full stop, and repeats itself until it has written
a sentence's worth. So a fragment is also given with a full stop, and a word also several times
over. The words that come back again and again are its translation, and the others were invented.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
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
STEM = 4  # letters. Words that share them count as one, as a model repeats a word in other forms.
LONGEST_REPEAT = 8  # in words
SURE = math.log(0.6)  # The model's own answer stands if each of its tokens is likelier than this.
LEAST_SUPPORT = 0.6  # that a word needs, as a fraction of the commonest word's count

Found = Mapping[str, list[Hypothesis]]


class _Fragment(NamedTuple):
    readings: list[str]  # for the model: with a full stop, as it is, and several times over
    text: str
    ending: str | None  # what replaces the translation's full stop, such as a colon; None keeps it

    def gains(self, tried: Found) -> dict[str, float]:
        """Return how much more often than an invented one each word was written."""
        counts = Counter[str]()
        for text in (tried[each][0].text for each in self.readings if len(self.readings) > 2):
            own = Counter(_stems(text))
            counts.update({word: min(count, COPIES) for word, count in own.items()})
        least = LEAST_SUPPORT * max(counts.values(), default=0)
        return {word: count - least for word, count in counts.items()}

    def tidied(self, found: Hypothesis, gains: Mapping[str, float]) -> tuple[float, Hypothesis]:
        """Return a translation's gain, and its best run of words, ended as the source is."""
        text, gain = found.text, -math.inf if gains else 0.0
        if without_repeats(self.text) == self.text:
            text = without_repeats(text, apart=bool(gains))
        words, least = _words(text), len(_words(self.text))
        if gains and len(words) >= least:
            unused = dict(gains)
            values = [unused.pop(each, -1) for each in _stems(text)]
            starts = range(len(words) if _is_open(self.text) else 1)  # A sentence needs its start.
            runs = [(a, b) for a in starts for b in range(a + least, len(words) + 1)]
            first, last = max(runs, key=lambda run: sum(values[slice(*run)]))
            gain, run = sum(values[first:last]), text[words[first][0] : words[last - 1][1]]
            text = text[: words[0][0]] + run + text[words[-1][1] :]
        was_loop = 2 * len(text) < len(found.text)  # Then the length limit cut only repeats.
        if self.ending is not None:
            text = (text.rstrip(f"{sentence_terminals()} :;,") or text) + self.ending
        return gain, Hypothesis(text, found.score, found.truncated and not was_loop)


def search_any(
    runner: Runner, sentences: Collection[str], count: int | None
) -> dict[str, list[Hypothesis]]:
    """Search sentences and fragments alike. Unseen characters bypass the model."""
    parsed = {each: set_aside(each, runner) for each in sentences}
    found = search(runner, {text for text, _ in parsed.values()}, count)
    if fragments := [*filter(None, (_fragment(runner, each) for each in found))]:
        found |= _second_look(runner, fragments, found, count)
    return {
        each: [one._replace(text=put_back(one.text, aside)) for one in found[text]]
        for each, (text, aside) in parsed.items()
    }


def _second_look(
    runner: Runner, fragments: Sequence[_Fragment], found: Found, count: int | None
) -> Found:
    """Return other translations where the model is unsure. No choice depends on `count`."""
    texts, is_single = [each.text for each in fragments], count in (None, 1)
    tried = {**found} if is_single else search(runner, texts, 1)
    alike = [each for each in texts if _is_open(each) == _is_open(tried[each][0].text)]
    pairs = {each: _pair(runner, each, tried[each][0].text) for each in alike}
    scores = runner.log_probabilities(pairs.values())
    unsure = [x for x in fragments if x.text not in pairs or min(scores[pairs[x.text]]) < SURE]
    tried |= search(runner, {x for each in unsure for x in each.readings} - {*tried}, count and 1)

    chosen = []
    for each in unsure:
        gains = each.gains(tried)
        merits = {x: each.tidied(tried[x][0], gains)[0] for x in each.readings}
        chosen.append((each, max(merits, key=merits.__getitem__), gains))
    final = tried if is_single else search(runner, {reading for _, reading, _ in chosen}, count)
    return {x.text: [x.tidied(one, gains)[1] for one in final[best]] for x, best, gains in chosen}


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


def _stems(text: str) -> list[str]:
    return [text[start:end].casefold()[:STEM] for start, end in _words(text)]


def _is_open(text: str) -> bool:
    """Say whether no full stop, or other such mark, follows the last word."""
    ending = takewhile(lambda each: not each.isalnum(), reversed(text))
    return not any(each in sentence_terminals() for each in ending)


def _fragment(runner: Runner, text: str) -> _Fragment | None:
    # The first count is only a quick lower bound.
    if sum(each[0].isalnum() for each in text.split()) > MOST_WORDS:
        return None
    stop = runner.typography.full_stop
    size, is_open = len(_words(text)), bool(stop) and _is_open(text)
    if not 0 < size <= (MOST_WORDS if is_open else FEW_WORDS):
        return None
    is_open |= bool(stop) and text.endswith(("!", "?"))  # A model may know only statements.
    body = text.rstrip(" :;,：；，!?") if is_open else text.rstrip(f"{sentence_terminals()} ")
    readings = [body + stop if is_open else text, text]
    # Counting words works only where a word usually becomes a word or two.
    is_literal = max(runner.typical_ratio, runner.largest_ratio / SPREAD**2) < 2
    if size <= FEW_WORDS and is_literal and without_repeats(text) == text:
        readings += [(body + gap) * (COPIES - 1) + readings[0] for gap in (" ", ", ")]
    return _Fragment(readings, text, text[len(body) :].strip() if is_open else None)


def _pair(runner: Runner, source: str, target: str) -> Pair:
    """No model can score an empty target, so the unknown token stands for it."""
    (first,) = runner.source_vocabulary.encode([source])
    (second,) = runner.target_vocabulary.encode([target])
    most = runner.max_length
    return tuple(first[:most]), tuple(second[:most] or [runner.vocabulary.unk])
