"""The unsupervised translator: denoising, back-translation, and an adversary."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from denoisemt.base.errors import InputError
from denoisemt.data.batch import Batch, padded, stacked
from denoisemt.data.vocabulary import FIRST_TAG, PAD, Vocabulary
from denoisemt.models.base import Learner, Loss, Method, OptimizerFactory, TextTranslator
from denoisemt.models.layers.search import SearchSettings
from denoisemt.models.unsupervised.discriminator import Discriminator
from denoisemt.models.unsupervised.network import Encoded, Network
from denoisemt.models.unsupervised.settings import UnsupervisedSettings
from denoisemt.training.lexicon.stored import Lexicon
from denoisemt.training.tasks.back_translation import back_translate
from denoisemt.training.tasks.noise import WordNoise

if TYPE_CHECKING:
    from denoisemt.data.prepared import PreparedCorpus
    from denoisemt.data.settings import DataSettings

GREEDY = SearchSettings()


class Unsupervised(Method):
    Settings = UnsupervisedSettings
    DecodeSettings = SearchSettings
    tokenizers = ("wordpiece",)  # the lexicon is of normalised words
    tunable = (*Method.tunable, "word_*", "lambda_*", "discriminator_*", "*back_*", "iteration_*")

    network: Network
    steps: Tensor

    def __init__(
        self, settings: UnsupervisedSettings, vocabulary: Vocabulary, token_counts: Tensor
    ) -> None:
        super().__init__(settings, vocabulary, token_counts)
        self.settings, self.vocabulary = settings, vocabulary
        self.max_length, self.iteration_steps = settings.max_length, settings.iteration_steps
        self.network = Network(settings, token_counts, vocabulary.controls)
        self.noise = WordNoise(vocabulary, settings.word_drop, settings.word_shuffle)
        self.register_buffer("steps", torch.tensor(0))

    @classmethod
    def check_data(cls, settings: UnsupervisedSettings, data: "DataSettings") -> None:
        if data.trained_pairs:
            raise InputError(
                "the unsupervised method never sees a parallel pair; "
                "data.parallel may have valid and test files only"
            )
        if len(data.languages) != 2:
            raise InputError(
                "the unsupervised method needs data.monolingual in two languages, "
                f"not {len(data.languages)}"
            )
        given = sorted(entry.language for entry in data.monolingual if entry.vectors)
        if given and given != data.languages:
            raise InputError("give one file of vectors for each language, or none")

    @classmethod
    def prepare(cls, data: "DataSettings", corpus: "PreparedCorpus", cache: Path) -> None:
        from denoisemt.training.lexicon.preparation import prepare_lexicon

        prepare_lexicon(data, corpus, cache)

    def start(self, corpus: "PreparedCorpus") -> None:
        settings, embeddings = self.settings, self.network.embeddings
        self.lexicon = Lexicon.read(corpus.lexicon, self.vocabulary.languages)
        if settings.embeddings == "aligned":
            embeddings.align(self.lexicon.vectors)
        frozen = settings.lambda_cd and settings.back_translator == "frozen"
        self.frozen = copy.deepcopy(self.network).requires_grad_(False) if frozen else None
        self.discriminator = Discriminator(settings) if settings.lambda_adv else None

    def start_from(self, trained: Method) -> None:
        """The model translates better than a lexicon, so the first iteration counts as done."""
        assert isinstance(trained, Unsupervised)
        self.network.inherit(trained.network)
        self.steps += self.settings.iteration_steps - 1
        self.observe({})

    def learners(self, optimizer: OptimizerFactory) -> list[Learner]:
        module = _Objective(self.network, self.translation_loss)
        # A worker's share may lack a language, and so leave that decoder unused.
        sparse = self.settings.decoders == "per_language"
        learners = [Learner("train", module, optimizer(module), sparse)]
        if self.discriminator:
            module = _Objective(self.discriminator, self.discriminator_loss)
            rate = self.settings.discriminator_learning_rate
            rmsprop = torch.optim.RMSprop(module.parameters(), rate)
            learners.append(Learner("discriminator", module, rmsprop))
        return learners

    @property
    def iteration(self) -> int:
        """The one that the next step belongs to, from 1."""
        return int(self.steps) // self.settings.iteration_steps + 1

    def translation_loss(self, batch: Batch) -> Loss:
        """λ_auto L_auto + λ_cd L_cd + λ_adv L_adv. A term whose weight is zero is not computed."""
        settings, network = self.settings, self.network
        clean, tags = batch.source[:, : self.max_length], batch.tags[:, 0]
        weights = {
            "auto": settings.lambda_auto,
            "cd": settings.lambda_cd,
            "adv": settings.lambda_adv,
        }

        sources = {}
        if weights["auto"] or weights["adv"]:
            sources["auto"] = self._noisy(batch), tags
        if weights["cd"]:
            sources["cd"] = self._cross_domain_sources(replace(batch, source=clean))

        # The terms share one pass through each network: twice the rows cost far less than twice.
        tokens, languages = zip(*sources.values(), strict=True)
        encoded = network.encode(stacked(tokens), torch.cat(languages))
        rebuilt = [name for name in sources if weights[name]]
        count, rows = len(rebuilt), len(tags)
        source = Encoded(*(each[-count * rows :] for each in encoded))
        losses = network.cross_entropy(source, clean.repeat(count, 1), tags.repeat(count))
        terms = dict(zip(rebuilt, losses.view(count, rows).sum(1), strict=True))
        if self.discriminator:
            source = Encoded(*(each[:rows] for each in encoded))
            terms["adv"] = self.discriminator.adversarial_loss(source, tags)
        total = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        return Loss(total, (clean != PAD).sum() + rows, terms)

    def discriminator_loss(self, batch: Batch) -> Loss:
        assert self.discriminator
        tags = batch.tags[:, 0]
        with torch.no_grad():
            source = self.network.encode(self._noisy(batch), tags)
        return self.discriminator.own_loss(source, tags)

    def observe(self, tallies: Mapping[str, Tensor]) -> None:
        self.steps += 1
        if self.frozen and int(self.steps) % self.settings.iteration_steps == 0:
            self.frozen.load_state_dict(self.network.state_dict())

    def translate(self, batch: Batch, decode: SearchSettings) -> Tensor:
        return self.network.translate(batch, decode)

    def baseline(self) -> TextTranslator:
        return self.lexicon.translate

    def _noisy(self, batch: Batch, purpose: str = "auto") -> Tensor:
        """C(x), of the batch's sources."""
        draws = batch.draws.fork(purpose)
        noisy: Tensor = self.noise(batch.source[:, : self.max_length], draws)
        return noisy

    def _cross_domain_sources(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """C(M(x)), and its language. M is the lexicon in the first iteration."""
        first, others = self.iteration == 1, 2 * FIRST_TAG + 1 - batch.tags[:, 0]
        pairs = back_translate(batch, others, self._word_by_word if first else self._previous_model)
        noisy = first or self.settings.noisy_back_translation
        return self._noisy(pairs, "cd") if noisy else pairs.source, others

    def _previous_model(self, batch: Batch) -> Tensor:
        """Greedily, and without dropout."""
        translations = (self.frozen or self.network).eval().translate(batch, GREEDY)
        self.network.train(self.training)
        return translations

    def _word_by_word(self, batch: Batch) -> Tensor:
        vocabulary, lines = self.vocabulary, []
        columns = batch.source, batch.tags[:, 0], batch.draws.fork("lexicon").keys
        for tokens, tag, key in zip(*(each.tolist() for each in columns), strict=True):
            words, language = vocabulary.decode(tokens), vocabulary.language(tag)
            if self.settings.sample_lexicon:
                lines.append(self.lexicon.sample(words, language, Random(key)))
            else:
                lines.append(self.lexicon.substitute(words, language))
        return padded(vocabulary.encode(lines), batch.source.device)


class _Objective(nn.Module):
    """A loss that may read any network, as a module that owns one: DDP then exchanges only its."""

    def __init__(self, owned: nn.Module, loss: Callable[[Batch], Loss]) -> None:
        super().__init__()
        self.owned, self.loss = owned, loss

    def forward(self, batch: Batch) -> Loss:
        return self.loss(batch)
