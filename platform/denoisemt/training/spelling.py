"""Tokens that are spelled alike share their embeddings' updates, which helps rare word forms."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.data.vocabulary import Vocabulary


def character_ngrams(vocabulary: Vocabulary, token: int) -> list[str]:
    """Return a token's runs of 3 to 5 characters, its endings, its lower case and its shape."""
    piece, starts_word = vocabulary.piece(token).strip(), not vocabulary.continues_word(token)
    lower = " " * starts_word + piece.lower()
    runs = {f"run {lower[i : i + n]}" for n in (3, 4, 5) for i in range(len(lower) - n + 1)}
    endings = {f"ending {lower[-n:]}" for n in (1, 2)}
    shape = f"shape {starts_word} {piece[:1].isupper()}"
    return sorted({*runs, *endings, f"whole {piece.lower()}", shape})


class SharedSpelling:
    """Trains each embedding as its own vector plus those of its n-grams, as fastText does.

    The table holds that sum, and only the n-grams' updates are added to it. So the network, the
    exchange of gradients and the stored model are the same as without n-grams.
    """

    def __init__(self, vocabulary: Vocabulary, table: nn.Parameter) -> None:
        special = {*vocabulary.controls, *vocabulary.unknown}
        spelled = [
            [] if token in special else character_ngrams(vocabulary, token)
            for token in range(vocabulary.size)
        ]
        counts = Counter(ngram for each in spelled for ngram in each)
        ids = {ngram: i for i, ngram in enumerate(sorted(n for n in counts if counts[n] > 1))}
        by_token: list[list[tuple[int, float]]] = [[] for _ in spelled]
        by_ngram: list[list[tuple[int, float]]] = [[] for _ in ids]
        for token, ngrams in enumerate(spelled):
            shared = [ids[each] for each in ngrams if each in ids]
            for ngram in shared:
                by_token[token].append((ngram, len(shared) ** -0.5))
                by_ngram[ngram].append((token, len(shared) ** -0.5))
        self.table = table
        self._to_tokens = _SparseMatrix(by_token, table.device)
        self._to_ngrams = _SparseMatrix(by_ngram, table.device)
        # The optimiser steps from zero, so this holds one step's update of each n-gram.
        self.update = nn.Parameter(table.new_zeros(len(ids), table.shape[1]))

    @torch.no_grad()
    def initialise(self) -> None:
        """Take half of a new table's variance from the n-grams."""
        ngrams = torch.randn(self.update.shape).to(self.table.device) * self.table.shape[1] ** -0.5
        self.table.add_(self._to_tokens(ngrams)).mul_(0.5**0.5)

    @torch.no_grad()
    def step(self, optimizer: torch.optim.Optimizer) -> None:
        """Step an optimiser that holds both `table` and `update`."""
        assert self.table.grad is not None
        self.update.grad = self._to_ngrams(self.table.grad)
        optimizer.step()
        self.table.add_(self._to_tokens(self.update))
        self.update.zero_()


class _SparseMatrix:
    """Each row lists its columns and their values. `embedding_bag` multiplies repeatably."""

    def __init__(self, rows: Sequence[Sequence[tuple[int, float]]], device: torch.device) -> None:
        entries = [entry for row in rows for entry in row]
        self.columns = torch.tensor([column for column, _ in entries], device=device).long()
        self.values = torch.tensor([value for _, value in entries], device=device)
        self.starts = torch.tensor([0, *accumulate(map(len, rows))][:-1], device=device).long()

    def __call__(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )
