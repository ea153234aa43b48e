"""The models by name. A model's module is imported only when it is needed."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from denoisemt.models.base import Model

MODELS = {
    "diffusion": "denoisemt.models.diffusion.model:Diffusion",
    "autoregressive": "denoisemt.models.autoregressive:Autoregressive",
    "recurrent": "denoisemt.models.recurrent.model:Recurrent",
}


def find_model_class(name: str) -> type[Model]:
    model: type[Model] = pkgutil.resolve_name(MODELS[name])
    return model


def method_title(method: Mapping[str, Any]) -> str:
    """Name a job's `method` section for readers, who must not take spans for the paper's method."""
    name: str = method["name"]
    if method.get("noise") != "deletion":
        return name
    return "span diffusion" if name == "diffusion" else f"{name} span diffusion"
