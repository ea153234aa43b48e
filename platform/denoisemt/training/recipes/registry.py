"""Which model and recipe a job's `method` section chooses, and which settings it then has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from denoisemt.base.registry import NotRegistered
from denoisemt.base.settings.fields import combined, setting
from denoisemt.models.base import Model
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.registry import SPAN_NOISE, find_model
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.recipes.supervised import Supervised

# Only the values of these keys choose a model. Each may decide whether the later ones exist.
CHOOSING = ("name", "model", "noise", "length")


@dataclass(frozen=True)
class NamedModel:
    name: str = setting("diffusion", "The method: a model, which learns from pairs, or a recipe.")


@dataclass(frozen=True)
class NamedRecipe(NamedModel):
    model: str = setting(
        "autoregressive", "The model that is trained. It has its own `method` and `decode` keys."
    )


@dataclass(frozen=True)
class MethodClasses:
    model_name: str
    model: type[Model]
    recipe: type[Recipe]
    Settings: type[Any]  # the job's `method` section


def find_method(method: Mapping[str, Any]) -> MethodClasses:
    """`method.name` is a model, trained by the supervised recipe, or a recipe that takes one."""
    name, names = method.get("name", NamedModel.name), [*Model.registry, *Recipe.registry]
    if name not in names:
        raise NotRegistered(
            f"method.name must be one of {', '.join(names)}, not {name!r}. "
            "If a plug-in has it, name its file in run.plugins"
        )
    recipe = Recipe.registry.get(name, Supervised)
    named = NamedRecipe if name in Recipe.registry else NamedModel
    model_name = method.get("model", NamedRecipe.model) if named is NamedRecipe else name
    model, parts = find_model(model_name, method)
    return MethodClasses(model_name, model, recipe, combined(named, recipe.Settings, *parts))


def other_choices() -> Iterator[dict[str, str]]:
    """Yield the ways to choose another method, those that set the fewest keys first."""
    options = (
        [*Model.registry, *Recipe.registry],
        [*Model.registry],
        ["mask", SPAN_NOISE, *Noise.registry],
        ["aligned", "predicted"],
    )
    choices = (
        {key: value for key, value in zip(CHOOSING, values, strict=True) if value}
        for values in product(*(["", *each] for each in options))
    )
    yield from sorted(choices, key=len)
