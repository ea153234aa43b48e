"""Copying names and numbers from the source, in the manner of Nguyen and Chiang (2018)."""

import torch
from torch import Tensor, nn

from denoisemt.models.base import Encoded
from denoisemt.models.layers.transformer import Context, attend


class CopyAttention(nn.Module):
    """One attention head that adds the embeddings of source tokens to the decoder's output.

    The output layer is the same table of embeddings, so that raises those tokens' logits.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width, bias=False)
        self.query, self.gate = nn.Linear(width, width), nn.Linear(width, 1)

    def context(self, source: Encoded, embeddings: Tensor) -> Context:
        keys = self.key(source.states)[:, None]
        return Context(keys, embeddings[:, None].to(keys.dtype), source.present[:, None, None, :])

    def forward(self, states: Tensor, context: Context) -> Tensor:  # [batch, length, width]
        copied = attend(self.query(states)[:, None], context)[:, 0]
        gate: Tensor = torch.sigmoid(self.gate(states)) * states.shape[2] ** 0.5
        return states + gate * copied
