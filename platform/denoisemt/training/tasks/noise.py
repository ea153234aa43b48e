"""The noise C(x) of Lample et al.: drop some words, and shuffle the rest a little."""

import torch
from torch import Tensor, nn

from denoisemt.base.randomness import Draws
from denoisemt.data.vocabulary import PAD, Vocabulary


class WordNoise(nn.Module):
    """The tokens of a word are dropped, or moved, together."""

    continues: Tensor

    def __init__(self, vocabulary: Vocabulary, drop: float, reach: int) -> None:
        super().__init__()
        self.drop, self.reach = drop, reach
        continues = [vocabulary.continues_word(token) for token in range(vocabulary.size)]
        self.register_buffer("continues", torch.tensor(continues), persistent=False)

    def forward(self, tokens: Tensor, draws: Draws) -> Tensor:  # [batch, length], padded
        length = tokens.shape[1]
        starts = ~self.continues[tokens]
        starts[:, :1] = True  # a model's output may open in mid-word
        words = starts.cumsum(1) - 1
        kept = (tokens != PAD) & (draws.fork("drop").uniform(length).gather(1, words) >= self.drop)
        # Sorting by i + U(0, k + 1) moves no word more than k places.
        jitter = draws.fork("shuffle").uniform(length).gather(1, words) * (self.reach + 1)
        places = ((starts & kept).cumsum(1) + jitter).masked_fill(~kept, torch.inf)
        return tokens.masked_fill(~kept, PAD).gather(1, places.argsort(dim=1, stable=True))
