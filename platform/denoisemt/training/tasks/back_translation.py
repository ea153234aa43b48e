"""Back-translation: pairs whose target is real text and whose source a model wrote."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.models.base import Model
from denoisemt.models.layers.encoder_decoder import EncoderDecoder
from denoisemt.models.layers.freezing import freeze
from denoisemt.models.layers.search import LeftToRight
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
    # The fraction of later steps that keep the first translator. With None, it is the fluency that
    # the model lacks: a model that translates literally would teach itself to be more literal.
    first_share: float | None = 0.0


class BackTranslation(Task):
    sources: Tensor  # [pivot, target, source]: true for each route
    steps: Tensor
    tags: Tensor
    first_share: Tensor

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
        share = iterations.first_share if iterations else 0.0
        self.register_buffer("first_share", torch.tensor(share or 0.0), persistent=share is None)
        self.iterations, self.tagged = iterations, tagged
        self.noise = iterations.noise if iterations else None
        frozen = iterations and iterations.frozen and mixing.weight
        self.frozen = copy.deepcopy(model).requires_grad_(False) if frozen else None

    def pairs(self, examples: Batch, model: Model) -> Batch:
        asked, iterations = self._to_translate(examples), self.iterations
        forked = self.forked(asked)
        is_first = self._uses_first(int(self.steps))
        if iterations and is_first:
            tokens = iterations.first_translator(asked)[:, : model.settings.max_length]
        else:
            tokens = _translate(self.frozen or model, forked)
        if self.noise and iterations and (is_first or iterations.always_noisy):
            tokens = self.noise(tokens, forked.draws)
        sources, targets = asked.languages[:, 1], examples.languages[:, 1]
        if self.tagged:
            tokens = torch.cat([self.tags[sources, None], tokens], dim=1)
        return replace(forked, languages=torch.stack([sources, targets], dim=1), source=tokens)

    def look_ahead(self, batches: Sequence[Batch]) -> None:
        """Give the first translator the next steps' lines at once, which it then remembers."""
        own = [x for step, x in enumerate(batches, int(self.steps)) if self._uses_first(step)]
        if own and self.iterations:
            self.iterations.first_translator(self._to_translate(Batch.concatenate(own)))

    def _to_translate(self, examples: Batch) -> Batch:
        """Return the examples, each with a language to translate its pivot side into."""
        pivots, targets = examples.languages.unbind(1)
        allowed = self.sources[pivots, targets]
        numbers = self.forked(examples).draws.fork("source").uniform(allowed.shape[1])
        sources = numbers.masked_fill(~allowed, -1).argmax(1)
        return replace(examples, languages=torch.stack([pivots, sources], dim=1))

    def _uses_first(self, step: int) -> bool:
        """Whole steps take turns, as the model needs as long for a few lines as for a batch."""
        share, first = float(self.first_share), self.iterations.steps if self.iterations else 0
        return step < first or int((step + 1) * share) > int(step * share)

    def after_validation(self, metrics: Mapping[str, float]) -> None:
        iterations = self.iterations
        if iterations and iterations.first_share is None and self.steps % iterations.steps == 0:
            self.first_share.fill_(1 - metrics["valid/fluency"])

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
    was_training, on_gpu = model.training, model.device.type != "cpu"
    if not on_gpu and isinstance(model, LeftToRight) and isinstance(model.network, EncoderDecoder):
        model = copy.deepcopy(model, {id(model.vocabulary): model.vocabulary})
        freeze(model.network)  # Over this many decoder passes, it saves more than the copy costs.
    # In bfloat16, a CPU would compile a kernel for each size that the batch shrinks to.
    with torch.autocast("cpu", enabled=False):
        tokens = model.eval().translate(batch.to(model.device), model.fast_decoding()).cpu()
    model.train(was_training)
    if on_gpu:  # It leaves the columns of padding, as it would have to wait to count them.
        tokens = tokens[:, : 1 + max((tokens != PAD).nonzero()[:, 1].tolist(), default=0)]
    return tokens
