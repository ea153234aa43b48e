"""The noise C(x) of Lample et al.: drop some words, and shuffle the rest a little."""

import torch
from torch import Tensor, nn

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD, Vocabulary


class WordNoise(nn.Module):
    """The tokens of a word are dropped or moved together. The defaults are the paper's."""

    continues: Tensor

    def __init__(
        self, vocabulary: Vocabulary, drop: float = 0.1, distance: int = 3, masked: float = 0.0
    ) -> None:
        """`masked` is the probability that a word's tokens are replaced by the mask token."""
        super().__init__()
        self.drop, self.distance, self.masked, self.mask = drop, distance, masked, vocabulary.mask
        continues = [vocabulary.continues_word(token) for token in range(vocabulary.size)]
        self.register_buffer("continues", torch.tensor(continues), persistent=False)

    def forward(self, tokens: Tensor, draws: Draws) -> Tensor:  # [batch, length], padded
        length = tokens.shape[1]
        starts = ~self.continues[tokens]
        starts[:, :1] = True  # A model's output may start in the middle of a word.
        words = starts.cumsum(1) - 1
        kept = (tokens != PAD) & (draws.fork("drop").uniform(length).gather(1, words) >= self.drop)
        # Sorting by i + U(0, k + 1) moves no word more than k positions.
        jitter = draws.fork("shuffle").uniform(length).gather(1, words) * (self.distance + 1)
        order = ((starts & kept).cumsum(1) + jitter).masked_fill(~kept, torch.inf)
        if self.masked:
            hidden = draws.fork("mask").uniform(length).gather(1, words) < self.masked
            tokens = tokens.masked_fill(hidden, self.mask)
        return tokens.masked_fill(~kept, PAD).gather(1, order.argsort(dim=1, stable=True))
