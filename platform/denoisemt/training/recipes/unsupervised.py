"""Translation from monolingual text alone (Lample et al. 2018, arXiv 1711.00043).

The loss is λ_auto L_auto + λ_cd L_cd + λ_adv L_adv: denoising, back-translation and an adversary.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from denoisemt.base.errors import InputError
from denoisemt.base.registry import register
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.models.base import Model
from denoisemt.training.adversary import Adversary
from denoisemt.training.lexicon.start import Start
from denoisemt.training.method import Method
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.tasks.back_translation import BackTranslation, Iterations, Route
from denoisemt.training.tasks.base import Mixing
from denoisemt.training.tasks.denoising import Denoising
from denoisemt.training.tasks.noise import WordNoise


@dataclass(frozen=True)
class UnsupervisedSettings(Section):
    first_translator: Literal["words", "search"] = setting(
        "words", "What back-translates in iteration 1: the lexicon alone, or with a language model."
    )
    keep_first: bool = setting(
        False,
        "Keep the `search` translator as the model, unless the network's criterion is higher.",
    )
    first_share: float | None = setting(
        0.0,
        "The fraction of steps that keep the first translator after iteration 1. If null, "
        "1 minus the network's fluency at the end of the last iteration.",
        ge=0,
        le=1,
    )
    criterion: Literal["round_trip", "fluent_round_trip"] = setting(
        "round_trip", "The validation score that chooses the model."
    )
    embeddings: Literal["aligned", "random"] = setting("aligned", "How embeddings are initialised.")
    word_drop: float = setting(0.1, "p, the probability that noise drops a word.", ge=0, lt=1)
    word_shuffle: int = setting(3, "k, the most positions that noise moves a word.", ge=0)
    lambda_auto: float = setting(0.0, "Weight of the auto-encoding (denoising) loss.", ge=0)
    lambda_cd: float = setting(1.0, "Weight of the cross-domain (back-translation) loss.", ge=0)
    lambda_adv: float = setting(0.0, "Weight of the adversarial loss.", ge=0)
    iteration_steps: int = setting(600, "Steps in an iteration; each ends in a validation.", ge=1)
    back_translator: Literal["frozen", "current"] = setting(
        "current", "From iteration 2: a copy frozen at the iteration's start, or the live model."
    )
    noisy_back_translation: bool = setting(
        False, "Add noise to the model's back-translations, as is done to the lexicon's."
    )
    sample_lexicon: bool = setting(True, "Sample each word's translation from its likeliest ones.")
    discriminator_width: int = setting(1024, "The size of the discriminator's layers.", ge=1)
    discriminator_layers: int = setting(3, "The discriminator's hidden layers.", ge=1)
    discriminator_smoothing: float = setting(
        0.1, "The discriminator's label smoothing.", ge=0, lt=0.5
    )
    discriminator_learning_rate: float = setting(0.0005, "The peak rate of its RMSProp.", gt=0)

    def __post_init__(self) -> None:
        if not (self.lambda_auto or self.lambda_cd):
            raise ValueError("with lambda_auto and lambda_cd both 0, nothing trains the decoder")


@register("unsupervised")
class Unsupervised(Recipe):
    Settings = UnsupervisedSettings
    fixed = ("embeddings", "sample_lexicon")

    @property
    def extras(self) -> tuple[str, ...]:
        settings = self.settings
        judges_fluency = settings.criterion == "fluent_round_trip" or settings.first_share is None
        return ("statistics",) if settings.first_translator == "search" or judges_fluency else ()

    def check(self) -> None:
        data = self.data
        if data.trained_pairs:
            raise InputError(
                "the unsupervised method never sees a parallel pair; "
                "data.parallel may have valid and test files only"
            )
        if len(data.languages) < 2:
            raise InputError(
                "the unsupervised method needs data.monolingual in two languages or more, "
                f"not {len(data.languages)}"
            )
        if len(data.languages) > 2 and any(entry.word_list for entry in data.monolingual):
            raise InputError("a word_list needs a job with exactly two languages")
        given = sorted(entry.language for entry in data.monolingual if entry.vectors)
        if given and given != data.languages:
            raise InputError("give one file of vectors for each language, or none")

    def prepare(self, corpus: PreparedCorpus, cache: Path) -> None:
        from denoisemt.training.lexicon.preparation import prepare_lexicon  # Workers never need it.

        prepare_lexicon(self.data, corpus, cache, statistics=bool(self.extras))

    def build(self, model: Model, corpus: PreparedCorpus, run: RunFolder) -> Method:
        settings, vocabulary = self.settings, model.vocabulary
        start = Start(corpus, self.data.languages, run.lexicon)
        if settings.embeddings == "aligned":
            model.start_from_vectors(start.vectors())
        search = settings.first_translator == "search"
        noise = WordNoise(vocabulary, settings.word_drop, settings.word_shuffle)
        iterations = Iterations(
            settings.iteration_steps,
            partial(start.back_translate, search=search, sample=settings.sample_lexicon),
            frozen=settings.back_translator == "frozen",
            always_noisy=settings.noisy_back_translation,
            noise=noise,
            first_share=settings.first_share,
        )
        routes = [Route(source, target, target) for source, target in self.data.trained_directions]
        monolingual = [(language, language) for language in vocabulary.languages]
        auto = Mixing(settings.lambda_auto, stream="auto")
        cd = Mixing(settings.lambda_cd, stream="cd")
        back_translation = BackTranslation(model, routes, cd, iterations)
        tasks = {
            "auto": Denoising(vocabulary, monolingual, auto, noise),
            "cd": back_translation,
        }
        adversary = None
        if settings.lambda_adv:
            adversary = Adversary(
                "auto",
                [settings.width, *[settings.discriminator_width] * settings.discriminator_layers],
                weight=settings.lambda_adv,
                smoothing=settings.discriminator_smoothing,
                learning_rate=settings.discriminator_learning_rate,
            )
        return Method(
            model,
            tasks,
            adversary,
            separate_terms=True,
            iteration_steps=settings.iteration_steps,
            baseline=start.statistical.translate if search else start.word_by_word,
            fallback=start.statistical if search and settings.keep_first else None,
            criterion=settings.criterion,
            cross_entropy=start.statistical.cross_entropy if self.extras else None,
            look_ahead=back_translation.look_ahead if search and settings.lambda_cd else None,
        )
