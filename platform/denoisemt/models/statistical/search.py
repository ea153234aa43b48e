"""Beam search over each word's options and their order, with a language model (Koehn 2004)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from denoisemt.models.statistical.language_model import LanguageModel, Numbers, Scores

BEAM = 6
SHORTLIST = 18  # The extensions that a bigram ranks highest are scored in full.
REACH = 3  # The next word to translate is within this many of the first untranslated one.
DISTORTION = 2.0  # nats, for skipping one word
BATCH = 256
ABSENT = -1

SKIPS = np.arange(REACH)
LEADING_ONES = np.array([(~bits & (bits + 1)).bit_length() - 1 for bits in range(1 << REACH)])

Translation = list[tuple[int, int]]  # each target word, with the position that it translates


class Options(NamedTuple):
    """The rows are the source's words, and then one for any rare word."""

    phrases: Numbers  # [words + 1, options, 2], filled with ABSENT
    scores: Scores  # [words + 1, options]; minus infinity if there is no such option


def fluency(phrases: Numbers, model: LanguageModel) -> Scores:
    """Return the log-probability of [..., 2] phrases without any context."""
    first, second = phrases[..., 0], phrases[..., 1]
    opening = np.log(model.unigrams[first]) * (first != ABSENT)
    found: Scores = opening + np.log(model.bigram(first.clip(0), second.clip(0))) * (
        second != ABSENT
    )
    return found


class _Beam(NamedTuple):
    """Each array is [sentences, hypotheses]."""

    score: Scores
    first: Numbers  # the first untranslated position
    covered: Numbers  # a bit for each translated position from there on
    earlier: Numbers  # the last two target words
    previous: Numbers


class Search:
    def __init__(self, options: Options, model: LanguageModel) -> None:
        self._model, self._phrases, alone = model, options.phrases, fluency(options.phrases, model)
        # Scores are relative to the word's best option, so that any two hypotheses compare.
        self._scores = options.scores - (options.scores + alone).max(1, keepdims=True)
        self._estimates = self._scores + alone

    def __call__(self, sentences: Sequence[Sequence[int]]) -> list[Translation]:
        order = [n for n, each in enumerate(sentences) if each]
        order.sort(key=lambda n: len(sentences[n]))
        found: list[Translation] = [[] for _ in sentences]
        for rows in (order[start : start + BATCH] for start in range(0, len(order), BATCH)):
            batch = np.full((len(rows), len(sentences[rows[-1]]) + REACH), ABSENT)
            for words, row in zip(batch, rows, strict=True):
                words[: len(sentences[row])] = sentences[row]
            for row, translation in zip(rows, self._search(batch), strict=True):
                found[row] = translation
        return found

    def _search(self, sentences: Numbers) -> list[Translation]:
        """The sentences are sorted by length, so the finished ones are always the first rows."""
        lengths, zeros = (sentences != ABSENT).sum(1), np.zeros((len(sentences), BEAM), np.int64)
        score = np.where(np.arange(BEAM) == zeros, 0, -np.inf).astype(np.float32)
        boundary = zeros + self._model.boundary
        beam, history = _Beam(score, zeros, zeros, boundary, boundary), []
        for done in range(lengths[-1]):
            active = slice(-int((lengths > done).sum()), None)
            beam = _Beam._make(each[active] for each in beam)
            beam, steps = self._extend(beam, sentences[active], lengths[active] == done + 1)
            history.append(steps)

        found = []
        for row, length in enumerate(lengths.tolist(), -len(lengths)):
            words, column = [], 0
            for steps in reversed(history[:length]):
                column, position, *phrase = steps[row, column].tolist()
                words += [(word, position) for word in phrase[::-1] if word != ABSENT]
            found.append(words[::-1])
        return found

    def _extend(self, beam: _Beam, sentences: Numbers, last: Numbers) -> tuple[_Beam, Numbers]:
        """Translate one more word. Also return each hypothesis's parent, position and phrase."""
        model, rows = self._model, np.arange(len(sentences))[:, None]
        words = sentences[rows[..., None], beam.first[..., None] + SKIPS]
        free = (words != ABSENT) & (beam.covered[..., None] >> SKIPS & 1 == 0)
        base = np.where(free, beam.score[..., None] - DISTORTION * SKIPS**0.5, -np.inf)
        rough, opening = base[..., None] + self._estimates[words], self._phrases[words, :, 0]
        linked = np.isfinite(rough) & (opening != ABSENT)
        before = np.broadcast_to(beam.previous[..., None, None], linked.shape)[linked]
        opening = opening[linked]
        rough[linked] += np.log(model.bigram(before, opening) / model.unigrams[opening])

        picks = np.argsort(-rough.reshape(len(rows), -1), axis=1, kind="stable")[:, :SHORTLIST]
        parent, skip, option = np.unravel_index(picks, rough.shape[1:])
        word, old = words[rows, parent, skip], _Beam._make(each[rows, parent] for each in beam)
        score = base[rows, parent, skip] + self._scores[word, option]
        phrase, earlier, previous = self._phrases[word, option], old.earlier, old.previous
        for each in phrase.transpose(2, 0, 1):
            written = each != ABSENT
            score += np.log(model.trigram(earlier, previous, each.clip(0))) * written
            earlier, previous = np.where(written, [previous, each], [earlier, previous])
        score[last] += np.log(
            model.trigram(earlier[last], previous[last], np.array(model.boundary))
        )
        covered = old.covered | 1 << skip
        gained = LEADING_ONES[covered] * np.isfinite(score)
        longer = _Beam(score, old.first + gained, covered >> gained, earlier, previous)

        kept = rows, _best_distinct(longer, model.size)
        steps = np.dstack([parent, old.first + skip, phrase])
        return _Beam._make(each[kept] for each in longer), steps[kept]


def _best_distinct(beam: _Beam, size: int) -> Numbers:
    """Return the columns of the best hypotheses, with only one of any that would continue alike."""
    order = np.argsort(-beam.score, axis=1, kind="stable")
    states = (((beam.first << REACH) + beam.covered) * size + beam.earlier) * size + beam.previous
    states = np.take_along_axis(states, order, 1)
    repeated = np.tril(states[:, :, None] == states[:, None, :], -1).any(2)
    return np.take_along_axis(order, np.argsort(repeated, axis=1, kind="stable")[:, :BEAM], 1)
