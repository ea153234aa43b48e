"""Methods by name. A method is imported only when a job or a model asks for it."""

import pkgutil

from denoisemt.errors import InputError
from denoisemt.methods.base import Method

METHODS = {
    "diffusion": "denoisemt.methods.diffusion.method:Diffusion",
    "autoregressive": "denoisemt.methods.autoregressive.method:Autoregressive",
    "unsupervised": "denoisemt.methods.unsupervised.method:Unsupervised",
}


def find_method(name: object) -> type[Method]:
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"method.name must be one of {', '.join(METHODS)}, not {name!r}")
    method: type[Method] = pkgutil.resolve_name(METHODS[name])
    return method
