"""Methods by name. A method is imported only when a job or a model asks for it."""

import pkgutil

from denoisemt.base.errors import InputError
from denoisemt.models.base import Method

METHODS = {
    "diffusion": "denoisemt.models.diffusion.method:Diffusion",
    "autoregressive": "denoisemt.models.autoregressive.method:Autoregressive",
    "unsupervised": "denoisemt.models.unsupervised.method:Unsupervised",
}


def find_method(name: object) -> type[Method]:
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"method.name must be one of {', '.join(METHODS)}, not {name!r}")
    method: type[Method] = pkgutil.resolve_name(METHODS[name])
    return method
