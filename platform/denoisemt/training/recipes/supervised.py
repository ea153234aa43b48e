"""Training on parallel text and, optionally, on monolingual text and on unseen pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import LanguagePair
from denoisemt.models.base import Model
from denoisemt.training.method import Method
from denoisemt.training.peers import Peers
from denoisemt.training.recipes.base import Log, Recipe
from denoisemt.training.settings import Plan
from denoisemt.training.tasks.back_translation import BackTranslation, Route
from denoisemt.training.tasks.base import Mixing, Task
from denoisemt.training.tasks.denoising import Denoising
from denoisemt.training.tasks.distillation import Distillation
from denoisemt.training.tasks.noise import WordNoise
from denoisemt.training.tasks.parallel import Parallel
from denoisemt.training.teacher import Translations

MASKED = 0.4  # of the words in a sentence that is rebuilt in its own language


@dataclass(frozen=True)
class SupervisedSettings(Section):
    denoising: float = setting(
        0.0,
        "The fraction of pairs whose target is instead rebuilt from a masked copy of itself.",
        ge=0,
        lt=1,
    )
    zero_resource: float = setting(
        0.0,
        "The probability that an example is also back-translated into an unseen pair.",
        ge=0,
        le=1,
    )
    zero_resource_denoising: float = setting(
        0.1, "The fraction of those examples that are used for denoising instead.", ge=0, le=1
    )
    zero_resource_start: float = setting(
        0.5, "The fraction of training after which both begin.", ge=0, lt=1
    )
    monolingual_start: float = setting(
        0.25,
        "The fraction of training after which monolingual text is back-translated.",
        ge=0,
        lt=1,
    )


class Supervised(Recipe):
    Settings = SupervisedSettings
    not_inherited = ("zero_resource",)

    taught: Translations | None = None

    def check(self) -> None:
        data = self.data
        if not data.trained_pairs:
            advice = "; data.monolingual alone needs method.name=unsupervised"
            raise InputError(
                "no entry of data.parallel has train files" + advice * bool(data.monolingual)
            )
        for index, entry in enumerate(data.monolingual):
            if not any(entry.language in pair for pair in data.trained_pairs):
                raise InputError(
                    f"data.monolingual.{index} is {entry.language}, but no training pairs are, "
                    "so nothing could translate it back"
                )
            if entry.vectors or entry.word_list:
                raise InputError(
                    f"data.monolingual.{index}: vectors and word_list need method.name=unsupervised"
                )
        if self.settings.zero_resource and not unseen_routes(self.data.trained_directions):
            raise InputError(
                "method.zero_resource needs two languages that are each paired with a third, "
                "and not with each other"
            )

    def set_up(self, plan: Plan, corpus: PreparedCorpus, peers: Peers, log: Log) -> None:
        if plan.teacher:
            arguments = corpus, self.data, self.settings.max_length, peers
            self.taught = plan.teacher.translations(
                *arguments, lambda done: log({"progress/teacher": done})
            )

    def build(self, model: Model, corpus: PreparedCorpus, run: RunFolder) -> Method:
        settings, vocabulary = self.settings, model.vocabulary
        trained = self.data.trained_directions
        translated = Mixing(sample=(settings.denoising, 1), stream="same-language")
        tasks: dict[str, Task] = {"parallel": Parallel(vocabulary, trained, translated)}
        if self.taught:
            tasks = {"distillation": Distillation(model, trained, translated, self.taught.of)}
        if alone := {entry.language for entry in self.data.monolingual}:
            routes = [
                Route(source, target, target) for source, target in trained if target in alone
            ]
            mixing = Mixing(span=(settings.monolingual_start, math.inf), stream="monolingual")
            tasks["monolingual"] = BackTranslation(model, routes, mixing, tagged=True)
        if settings.denoising:
            rebuilt = replace(translated, sample=(0, settings.denoising))
            noise = WordNoise(vocabulary, drop=0, masked=MASKED)
            tasks["same_language"] = Denoising(vocabulary, trained, rebuilt, noise)
        if settings.zero_resource:
            routes = unseen_routes(trained)
            mixing = Mixing(span=(settings.zero_resource_start, math.inf), stream="zero-resource")
            denoised = settings.zero_resource * settings.zero_resource_denoising
            tasks["denoising"] = Denoising(
                vocabulary,
                [(route.pivot, route.target) for route in routes],
                replace(mixing, sample=(0, denoised)),
                WordNoise(vocabulary),
            )
            mixing = replace(mixing, sample=(denoised, settings.zero_resource))
            tasks["back_translation"] = BackTranslation(model, routes, mixing)
        return Method(model, tasks)


def unseen_routes(trained: Sequence[LanguagePair]) -> list[Route]:
    """Return a route for each untrained direction whose languages share a trained pivot."""
    return [
        Route(source, pivot, target)
        for pivot, source in sorted(trained)
        for other, target in sorted(trained)
        if pivot == other and source != target and (source, target) not in trained
    ]
