from collections import Counter

import pytest
import torch
from tokenizers import Tokenizer, models

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD, Vocabulary, control_tokens
from denoisemt.training.tasks.noise import WordNoise

CONTROLS = control_tokens(["de", "en"])
WORDS = list(range(len(CONTROLS), len(CONTROLS) + 20))
ENDINGS = [WORDS[-1] + 1, WORDS[-1] + 2]
PIECES = [*CONTROLS, *(f"w{word}" for word in WORDS), "##x", "##y"]
VOCABULARY = Vocabulary(
    Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(PIECES)})), ["de", "en"]
)


def noised(sentence, drop, distance, times=2000):
    tokens = torch.tensor([sentence] * times)
    return WordNoise(VOCABULARY, drop, distance)(tokens, Draws(torch.arange(times))).tolist()


@pytest.mark.parametrize("drop", [0, 0.3])
@pytest.mark.parametrize("distance", [0, 1, 3])
def test_no_word_moves_more_than_k_and_some_move_that_far(drop, distance):
    moves = set()
    for row in noised(WORDS, drop, distance):
        kept = [token for token in row if token != PAD]
        assert row[: len(kept)] == kept
        moves |= {place - sorted(kept).index(token) for place, token in enumerate(kept)}
    assert moves == set(range(-distance, distance + 1))


@pytest.mark.parametrize("drop", [0, 0.1, 0.5])
def test_each_word_is_dropped_at_rate_p(drop):
    kept = Counter(token for row in noised(WORDS, drop, 3, 10_000) for token in row)
    assert [1 - kept[word] / 10_000 for word in WORDS] == pytest.approx([drop] * 20, abs=0.02)


def test_a_words_tokens_stay_together():
    rows = noised([*WORDS[:3], *ENDINGS, *WORDS[3:6]], 0.3, 3)
    seen = {word for row in rows for word in VOCABULARY.decode(row).split()}
    assert seen == {f"w{word}" + "xy" * (word == WORDS[2]) for word in WORDS[:6]}


def test_padding_changes_nothing():
    short, long = noised(WORDS[:6], 0.2, 3, 50), noised(WORDS[:6] + [PAD] * 5, 0.2, 3, 50)
    assert long == [row + [PAD] * 5 for row in short]
