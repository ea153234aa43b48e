"""The models by name. A model's module is imported only when it is needed."""

import pkgutil

from denoisemt.models.base import Model

MODELS = {
    "diffusion": "denoisemt.models.diffusion.model:Diffusion",
    "autoregressive": "denoisemt.models.autoregressive:Autoregressive",
    "recurrent": "denoisemt.models.recurrent.model:Recurrent",
}


def find_model_class(name: str) -> type[Model]:
    model: type[Model] = pkgutil.resolve_name(MODELS[name])
    return model
