"""A worker's batches, in the order in which it trains on them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

import torch

from denoisemt.data.batch import Batch
from denoisemt.data.epoch import Epoch
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DataSettings
from denoisemt.training.peers import Peers
from denoisemt.training.settings import TrainSettings

Passes = list[tuple[Batch, float]]  # batches on the host, each with the weight of its loss


class Loaded(NamedTuple):
    passes: Passes
    sentences: int  # in the batch of all workers


def draw_epoch(
    corpus: PreparedCorpus, data: DataSettings, train: TrainSettings, seed: int, number: int
) -> Epoch:
    return Epoch(
        corpus,
        seed,
        number,
        batch_size=train.batch_size,
        batch_tokens=train.batch_tokens,
        balance=data.balance,
        by_length=train.batch_by_length,
        weights=[entry.weight for entry in data.corpora],
        one_way=[len(data.directions_of(each)) == 1 for each in data.parallel if each.train],
    )


def own_passes(epoch: Epoch, index: int, peers: Peers, accumulation: int) -> Passes:
    """Return this worker's part of a batch, split for gradient accumulation."""
    examples = epoch.batch(index)
    own = examples[peers.rank :: peers.size]
    parts = [own[i::accumulation] for i in range(accumulation)]
    # An epoch's last batch may be too small for every worker, but all must all-reduce.
    weighted = [(part, 1.0) for part in parts if part] or [(examples[:1], 0.0)]
    cpu = torch.device("cpu")
    return [(Batch.collate([*map(epoch.example, part)], cpu), weight) for part, weight in weighted]


def load(
    epochs: Callable[[int], Epoch], peers: Peers, accumulation: int, epoch: int, batch: int
) -> Iterator[Loaded]:
    """Yield every batch from this one on."""
    for drawn in map(epochs, count(epoch)):
        for index in range(batch, len(drawn)):
            yield Loaded(own_passes(drawn, index, peers, accumulation), len(drawn.batch(index)))
        batch = 0


def prefetched(batches: Iterator[Loaded]) -> Iterator[Loaded]:
    """Load each batch in a thread, while the one before it trains."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches)
        while True:
            ready, coming = coming.result(), thread.submit(next, batches)
            yield ready
