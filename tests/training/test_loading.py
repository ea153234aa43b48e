"""A worker's batches."""

from functools import partial
from itertools import islice

from bare import plan_for, small_job
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.training.loading import draw_epoch, load, prefetched
from denoisemt.training.peers import Peers


def test_prefetching_keeps_the_order_into_the_next_epoch(root):
    plan = plan_for(small_job(root, "prefetched"))
    corpus, peers = PreparedCorpus(plan.corpus), Peers("cpu")
    epochs = partial(draw_epoch, corpus, plan.data, plan.train, plan.seed)
    last = len(epochs(0)) - 1

    def keys(batches, count):
        return [each.passes[0][0].draws.keys.tolist() for each in islice(batches, count)]

    expected = keys(load(epochs, peers, 1, 0, last), 1) + keys(load(epochs, peers, 1, 1, 0), 2)
    assert keys(prefetched(load(epochs, peers, 1, 0, last)), 3) == expected
