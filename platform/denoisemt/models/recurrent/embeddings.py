"""An embedding table for each language, over the tokens that its training text uses."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from denoisemt.data.vocabulary import Vocabulary


class Embeddings(nn.Module):
    """The tables are consecutive rows of one matrix, and each has its own control tokens.

    A decoder writes only its own language's rows, which makes its softmax much cheaper.
    """

    tokens: Tensor  # [rows]: the token that each row embeds
    rows: Tensor  # [languages, vocabulary]: the row that each token is read from

    def __init__(self, vocabulary: Vocabulary, token_counts: Tensor, width: int) -> None:
        super().__init__()
        known = token_counts > 0
        known[:, vocabulary.controls] = True
        self.spans = [slice(*ends) for ends in pairwise([0, *known.sum(1).cumsum(0).tolist()])]
        own = known.flatten().cumsum(0).view_as(known) - 1
        # A token that only another language has, such as a name, is read from that table.
        foreign = own.gather(0, known.int().argmax(0, keepdim=True))
        foreign = torch.where(known.any(0), foreign, own[:, vocabulary.unk, None])
        self.register_buffer("rows", torch.where(known, own, foreign), persistent=False)
        self.register_buffer("tokens", known.nonzero()[:, 1], persistent=False)
        self.weight = nn.Parameter(torch.randn(len(self.tokens), width) * width**-0.5)

    def forward(self, rows: Tensor) -> Tensor:
        scaled: Tensor = nn.functional.embedding(rows, self.weight) * self.weight.shape[1] ** 0.5
        return scaled

    @torch.no_grad()
    def initialise(self, vectors: Tensor) -> None:
        """Start from aligned [languages, vocabulary, size] vectors, in principal components.

        A token whose vector is zero gets a random one, which is the same in every language.
        """
        width = self.weight.shape[1]
        random = torch.randn(vectors.shape[1], width) * width**-0.5
        fitted = nn.functional.normalize(vectors[..., :width], dim=2)
        fitted = fitted @ nn.init.orthogonal_(torch.empty(fitted.shape[2], width))
        fitted = torch.where(fitted.any(2, keepdim=True), fitted, random)
        for language, span in enumerate(self.spans):
            self.weight[span] = fitted[language, self.tokens[span]]
