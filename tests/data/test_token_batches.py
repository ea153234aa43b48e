from collections import Counter
from random import Random
from statistics import fmean, pstdev

import pytest

from bare import pair_job, prepared
from denoisemt.data.epoch import SIZE_STEP, Epoch


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    random = Random(1)
    lines = [" ".join(random.choices("abcdefgh", k=random.randint(8, 60))) for _ in range(3000)]
    text = "\n".join(lines).encode()
    return prepared(pair_job(tmp_path_factory.mktemp("tokens"), text, text.upper()))


def batches_of(corpus, tokens, by_length=True):
    epoch = Epoch(
        corpus, 1, 0, batch_size=1, batch_tokens=tokens, balance=True, by_length=by_length
    )
    return epoch, [epoch.batch(index) for index in range(len(epoch))]


@pytest.mark.parametrize("by_length", [True, False])
@pytest.mark.parametrize("tokens", [1, 50, 400, 2000, 10**7])
def test_an_epoch_has_each_example_once_and_no_empty_batch(corpus, tokens, by_length):
    _, batches = batches_of(corpus, tokens, by_length)
    assert all(batches)
    seen = Counter((each.direction, each.row) for batch in batches for each in batch)
    assert (len(seen), set(seen.values())) == (2 * len(corpus.training[0][0]), {1})


@pytest.mark.parametrize("tokens", [400, 2000])
def test_batches_hold_that_many_tokens_whatever_their_sentences(corpus, tokens):
    epoch, batches = batches_of(corpus, tokens)
    sizes = [sum(len(epoch.example(each).target) for each in batch) for batch in batches]
    assert fmean(sizes) == pytest.approx(tokens, rel=0.05)
    assert pstdev(sizes) < 0.1 * tokens
    assert max(map(len, batches)) > 3 * min(map(len, batches))


def test_large_batches_come_in_few_sizes(corpus):
    _, batches = batches_of(corpus, 2000)
    assert sum(len(batch) % SIZE_STEP > 0 for batch in batches) <= 2  # the end of each pool
