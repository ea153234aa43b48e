"""Back-translation: pairs whose target is real text and whose source a model wrote."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from denoisemt.data.batch import Batch
from denoisemt.models.base import Model
from denoisemt.training.tasks.base import Mixing, Task
from denoisemt.training.tasks.noise import WordNoise


class Route(NamedTuple):
    """To learn source → target, take a pivot → target example and translate its pivot side.

    For monolingual text the pivot is the target itself.
    """

    source: str
    pivot: str
    target: str


@dataclass(frozen=True)
class Iterations:
    """Lample et al.'s schedule, for a model that cannot translate at first."""

    steps: int  # in each iteration
    first_translator: Callable[[Batch], Tensor]  # back-translates during the first iteration
    frozen: bool  # later iterations use the model as the previous one left it
    always_noisy: bool  # noise is added in later iterations too, not only in the first
    noise: WordNoise
    first_share: float = 0.0  # of the examples that keep the first translator in later iterations


class BackTranslation(Task):
    sources: Tensor  # [pivot, target, source]: true for each route
    steps: Tensor
    tags: Tensor

    def __init__(
        self,
        model: Model,
        routes: Sequence[Route],
        mixing: Mixing,
        iterations: Iterations | None = None,
        *,
        tagged: bool = False,
    ) -> None:
        """If `tagged`, each source starts with its language's tag, which no real source does. The
        model can then tell it from real text (Caswell et al. 2019)."""
        vocabulary = model.vocabulary
        super().__init__(vocabulary, [(each.pivot, each.target) for each in routes], mixing)
        sources = torch.zeros([len(vocabulary.languages)] * 3, dtype=torch.bool)
        for route in routes:
            source, pivot, target = map(vocabulary.language_index, route)
            sources[pivot, target, source] = True
        self.register_buffer("sources", sources, persistent=False)
        self.register_buffer("steps", torch.tensor(0), persistent=bool(iterations))
        self.register_buffer("tags", torch.tensor(vocabulary.tags), persistent=False)
        self.iterations, self.tagged = iterations, tagged
        self.noise = iterations.noise if iterations else None
        frozen = iterations and iterations.frozen and mixing.weight
        self.frozen = copy.deepcopy(model).requires_grad_(False) if frozen else None

    def pairs(self, examples: Batch, model: Model) -> Batch:
        forked, (pivots, targets) = self.forked(examples), examples.languages.unbind(1)
        allowed = self.sources[pivots, targets]
        numbers = forked.draws.fork("source").uniform(allowed.shape[1])
        sources = numbers.masked_fill(~allowed, -1).argmax(1)
        languages = torch.stack([pivots, sources], dim=1)

        tokens = self._sources(replace(examples, languages=languages), model)
        if self.tagged:
            tokens = torch.cat([self.tags[sources, None], tokens], dim=1)
        return replace(forked, languages=torch.stack([sources, targets], dim=1), source=tokens)

    def _sources(self, examples: Batch, model: Model) -> Tensor:
        """Return the examples' translations, by the first translator or by the model."""
        iterations, forked = self.iterations, self.forked(examples)
        if not iterations:
            return _translate(model, forked)
        share = 1 if int(self.steps) < iterations.steps else iterations.first_share
        first = forked.draws.fork("first").uniform(1)[:, 0] < share
        tokens = examples.source.new_zeros(len(examples), model.settings.max_length)
        longest = 0
        for rows, is_first in ((first, True), (~first, False)):
            if not rows.any():
                continue
            if is_first:
                found = iterations.first_translator(examples.rows(rows))[:, : tokens.shape[1]]
            else:
                found = _translate(self.frozen or model, forked.rows(rows))
            if self.noise and (is_first or iterations.always_noisy):
                found = self.noise(found, forked.rows(rows).draws)
            tokens[rows, : found.shape[1]], longest = found, max(longest, found.shape[1])
        return tokens[:, :longest]

    def after_step(self, model: Model) -> None:
        self._advance(1, model)

    def start_from_trained(self, model: Model) -> None:
        """A trained model beats the first translator, so the first iteration is skipped."""
        self._advance(self.iterations.steps if self.iterations else 0, model)

    def _advance(self, steps: int, model: Model) -> None:
        self.steps += steps
        if self.frozen and self.iterations and int(self.steps) % self.iterations.steps == 0:
            self.frozen.load_state_dict(model.state_dict())


@torch.no_grad()
def _translate(model: Model, batch: Batch) -> Tensor:
    """Translate a batch in evaluation mode, with the model's fastest decoding."""
    was_training = model.training
    tokens = model.eval().translate(batch.to(model.device), model.fast_decoding()).cpu()
    model.train(was_training)
    return tokens
