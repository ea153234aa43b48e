"""Finding places in rows of tokens, and closing the gaps between them."""

import torch
from torch import Tensor

from denoisemt.data.vocabulary import PAD

Positions = tuple[Tensor, ...]  # the rows and the columns of some entries of a table


def all_positions(table: Tensor) -> Positions:
    numbers = torch.arange(table.numel(), device=table.device)
    return numbers // table.shape[1], numbers % table.shape[1]


def first_places(marked: Tensor) -> Tensor:
    """Return [..., places]: the marked places in order, and then the others."""
    return (~marked).to(torch.uint8).argsort(dim=-1, stable=True)


def packed(tokens: Tensor, most: int) -> Tensor:
    """Move the padding of [..., places] tokens to the end, and keep at most `most` places."""
    if tokens.is_cpu:  # On a GPU, the host would have to wait for this number.
        most = min(most, int((tokens != PAD).sum(-1).max()))
    return tokens.gather(-1, first_places(tokens != PAD)[..., :most])
