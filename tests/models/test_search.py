"""Greedy and beam search, against plain Python on a model that is a table."""

from collections import Counter

import pytest
import torch

from denoisemt.base.randomness import Draws
from denoisemt.models.layers.search import END, Search, beam_search, greedy_search

TOKENS, SENTENCES = 4, 30
# By sentence and by the whole prefix, as a number: a muddled state would show.
TABLE = (2 * torch.randn(SENTENCES, 5**5, TOKENS, generator=torch.manual_seed(0))).log_softmax(2)
LIMITS = [1 + sentence % 4 for sentence in range(SENTENCES)]


def search(sentences=range(SENTENCES)):
    def step(tokens, place, state):
        sentence, prefix = state
        prefix = prefix * 5 + tokens
        return TABLE[sentence, prefix], (sentence, prefix)

    rows = torch.tensor(sentences)
    return Search(step, (rows, 0 * rows), 0 * rows + 1, torch.tensor(LIMITS)[rows])


def plain_beam(sentence, beam, penalty):
    living, ended = [(0.0, [])], []
    while living:
        grown = []
        for score, tokens in living:
            prefix = int("".join(map(str, [1, *tokens])), 5)
            gains = TABLE[sentence, prefix].tolist()
            grown += [(score + gain, [*tokens, token]) for token, gain in enumerate(gains)]
        grown = sorted(grown, reverse=True)[: beam - len(ended)]
        ended += [each for each in grown if each[1][-1] == END or len(each[1]) == LIMITS[sentence]]
        living = [each for each in grown if each not in ended]
    return written(max(ended, key=lambda each: each[0] / len(each[1]) ** penalty)[1])


def written(tokens):
    return [token for token in tokens if token != END]


@pytest.mark.parametrize("penalty", [0, 1])
@pytest.mark.parametrize("beam", [1, 2, 5, 200])  # 200 holds every sentence there is
def test_a_batch_of_beams_equals_one_plain_beam_each(beam, penalty):
    found = map(written, beam_search(search(), beam, penalty).tokens[:, 0].tolist())
    assert list(found) == [plain_beam(each, beam, penalty) for each in range(SENTENCES)]


def test_greedy_is_a_beam_of_one():
    found = map(written, greedy_search(search(), 0, Draws(torch.arange(SENTENCES))).tolist())
    assert list(found) == [plain_beam(each, 1, 0) for each in range(SENTENCES)]


def test_samples_follow_the_tempered_model():
    tokens = greedy_search(search([0] * 10_000), 2.0, Draws(torch.arange(10_000)))
    counts = Counter(tokens[:, 0].tolist())
    expected = (TABLE[0, 1] / 2).softmax(0).tolist()
    assert [counts[token] / 10_000 for token in range(TOKENS)] == pytest.approx(expected, abs=0.015)
