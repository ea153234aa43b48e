"""Closing the gaps in rows of tokens."""

import torch
from torch import Tensor

from denoisemt.data.vocabulary import PAD


def first_places(marked: Tensor) -> Tensor:
    """Return [..., places]: the marked places in order, and then the others."""
    return (~marked).to(torch.uint8).argsort(dim=-1, stable=True)


def packed(tokens: Tensor, most: int) -> Tensor:
    """Move the padding of [..., places] tokens to the end, and keep at most `most` places."""
    if tokens.is_cpu:  # On a GPU, the host would have to wait for this number.
        most = min(most, int((tokens != PAD).sum(-1).max()))
    return tokens.gather(-1, first_places(tokens != PAD)[..., :most])
