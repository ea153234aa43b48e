"""The methods that `method.name` can choose. Each is one model and one recipe."""

import functools
import pkgutil
from dataclasses import asdict, dataclass, make_dataclass
from typing import Any, Literal

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import setting
from denoisemt.models.base import Model
from denoisemt.models.registry import MODELS, find_model_class
from denoisemt.training.recipes.base import Recipe

SUPERVISED = "denoisemt.training.recipes.supervised:Supervised"
# Every model that is not named here is a method too, trained by the supervised recipe.
METHODS = {
    "diffusion": ("diffusion", SUPERVISED),
    "autoregressive": ("autoregressive", SUPERVISED),
    "unsupervised": ("recurrent", "denoisemt.training.recipes.unsupervised:Unsupervised"),
}


@dataclass(frozen=True)
class MethodClasses:
    model_name: str
    model: type[Model]
    recipe: type[Recipe]
    Settings: type  # the job's `method` section


def methods() -> dict[str, tuple[str, str]]:
    named = {model for model, _ in METHODS.values()}
    return METHODS | {model: (model, SUPERVISED) for model in MODELS if model not in named}


def find_method(name: object, model: object = None) -> MethodClasses:
    """`model` is the job's `method.model`, which only some recipes have."""
    if not isinstance(name, str) or name not in methods():
        raise InputError(f"method.name must be one of {', '.join(methods())}, not {name!r}")
    classes = _classes(name, *methods()[name])
    if isinstance(model, str) and model in MODELS and hasattr(classes.recipe.Settings, "model"):
        return _classes(name, model, methods()[name][1])
    return classes


def classes_of(settings: Any) -> MethodClasses:
    """Return the classes of a job's `method` section."""
    return find_method(settings.name, getattr(settings, "model", None))


@functools.cache
def _classes(name: str, model_name: str, recipe_path: str) -> MethodClasses:
    model, recipe = find_model_class(model_name), pkgutil.resolve_name(recipe_path)
    parts = recipe.Settings, model.Settings

    def check_parts(self: Any) -> None:
        for part in parts:
            getattr(part, "__post_init__", lambda _: None)(self)

    settings = make_dataclass(
        "MethodSettings",
        [("name", Literal[name], setting(name, "The method."))],
        bases=parts,
        # pickle cannot find a generated class by name, and settings are sent to the workers.
        namespace={"__post_init__": check_parts, "__reduce__": lambda s: (_unpickle, (asdict(s),))},
        frozen=True,
    )
    return MethodClasses(model_name, model, recipe, settings)


def _unpickle(values: dict[str, Any]) -> Any:
    return find_method(values["name"], values.get("model")).Settings(**values)
