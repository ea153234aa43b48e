"""An embedding table for each language, over the tokens that its training text uses."""

import torch
from torch import Tensor, nn

from denoisemt.data.vocabulary import UNK


class Embeddings(nn.Module):
    """The tables lie one after the other, each opening with the control tokens.

    A decoder writes only its own language's rows, which halves the cost of its softmax.
    """

    tokens: Tensor  # [rows]
    rows: Tensor  # [2, vocabulary]

    def __init__(self, token_counts: Tensor, controls: int, width: int) -> None:
        super().__init__()
        known = token_counts > 0
        known[:, :controls] = True
        first, second = known.sum(1).tolist()
        self.spans = slice(0, first), slice(first, first + second)
        own = known.flatten().cumsum(0).view_as(known) - 1
        # A token that only the other language has, such as a name, is read from that table.
        foreign = torch.where(known.flip(0), own.flip(0), own[:, UNK, None])
        self.register_buffer("rows", torch.where(known, own, foreign), persistent=False)
        self.register_buffer("tokens", known.nonzero()[:, 1], persistent=False)
        self.weight = nn.Parameter(torch.randn(first + second, width) * width**-0.5)

    def forward(self, rows: Tensor) -> Tensor:
        scaled: Tensor = nn.functional.embedding(rows, self.weight) * self.weight.shape[1] ** 0.5
        return scaled

    @torch.no_grad()
    def align(self, vectors: Tensor) -> None:
        """`vectors` is [2, vocabulary, size], strongest component first; zero where unknown."""
        width = self.weight.shape[1]
        spare = torch.randn(vectors.shape[1], width) * width**-0.5  # alike in both languages
        fitted = nn.functional.normalize(vectors[..., :width], dim=2)
        fitted = fitted @ nn.init.orthogonal_(torch.empty(fitted.shape[2], width))
        fitted = torch.where(fitted.any(2, keepdim=True), fitted, spare)
        for language, span in enumerate(self.spans):
            self.weight[span] = fitted[language, self.tokens[span]]
