"""The nearest tokens on each side of a place, with blanks and masks skipped."""

from typing import NamedTuple

import torch
from torch import Tensor

from denoisemt.data.vocabulary import PAD
from denoisemt.models.layers.packing import first_places

EACH_SIDE = 2
MASK_COUNTS, DISTANCES = 3, 5  # Larger ones are not told apart.
NEIGHBOURS = 2 * EACH_SIDE
GAP_KINDS = NEIGHBOURS * MASK_COUNTS * DISTANCES


class Neighbours(NamedTuple):
    """Both are [batch, places, NEIGHBOURS]: the left ones from near to far, then the right ones."""

    places: Tensor  # one past the last place where the sentence has no such token
    gaps: Tensor  # below GAP_KINDS: which neighbour it is, how far, and the masks on the way


def neighbours(noisy: Tensor, present: Tensor, mask: int) -> Neighbours:
    """Nothing about a place depends on its own token, which the network is to predict."""
    length, device = noisy.shape[1], noisy.device
    masked = present & (noisy == mask)
    written = present & ~masked & (noisy != PAD)
    slots = torch.arange(NEIGHBOURS, device=device)
    left, further = slots < EACH_SIDE, slots % EACH_SIDE

    def lookup(values: Tensor, index: Tensor) -> Tensor:
        return values.gather(1, index.flatten(1)).view_as(index)

    counted = written.cumsum(1)[..., None]
    ranks = torch.where(left, counted - written[..., None].long() - 1 - further, counted + further)
    exists = (ranks >= 0) & (ranks < counted[:, -1:])
    places = lookup(first_places(written), ranks.clamp(0, length - 1))
    # Without a token, the gap reaches to the sentence's edge.
    ends = torch.where(exists, places, ~left * (present.sum(1) - 1)[:, None, None])

    masks = masked.cumsum(1)
    here, there = masks[..., None], lookup(masks, ends)
    between = torch.where(left, here - masked[..., None].long() - there, there - here)
    distance = (ends - torch.arange(length, device=device)[:, None]).abs() - 1
    kinds = slots * MASK_COUNTS + between.clamp(0, MASK_COUNTS - 1)
    gaps = kinds * DISTANCES + distance.clamp(0, DISTANCES - 1)
    return Neighbours(torch.where(exists, places, length), gaps)
