"""Which model a job's `method` section chooses, and which settings that model has."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from denoisemt.models.base import Model
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.settings import MultinomialSettings

SPAN_NOISE = "deletion"


class ModelClasses(NamedTuple):
    model: type[Model]
    settings: tuple[type, ...]  # the model's, after those of its noise process if it has one


def find_model(name: object, method: Mapping[str, Any]) -> ModelClasses:
    """Of `method`, only the values of `noise` and `length` matter."""
    noise = method.get("noise", MultinomialSettings.noise)
    if name == "diffusion" and noise == SPAN_NOISE:
        name = "diffusion/spans"
    elif name == "diffusion" and method.get("length", "aligned") != "aligned":
        name = "diffusion/unaligned"
    model = Model.registry.find(name)
    if issubclass(model.Settings, MultinomialSettings):
        return ModelClasses(model, (Noise.registry.find(noise).Settings, model.Settings))
    return ModelClasses(model, (model.Settings,))


def method_title(method: Mapping[str, Any]) -> str:
    """Name a job's `method` section for readers, who must not take spans for the paper's method."""
    name: str = method["name"]
    if method.get("noise") != SPAN_NOISE:
        return name
    return "span diffusion" if name == "diffusion" else f"{name} span diffusion"
