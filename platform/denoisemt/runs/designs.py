"""Which model a job trains, where its method has several and the job names none.

A job that sets a key of an older design gets that design. So do stored runs, which set them all.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from denoisemt.models.diffusion.settings import UNALIGNED_KEYS


class Design(NamedTuple):
    key: str  # in the `method` section
    default: str
    older: str
    older_keys: tuple[str, ...]  # those that only the older design has


DESIGNS = {
    "diffusion": Design(
        "length", "aligned", "predicted", tuple(f"method.{key}" for key in UNALIGNED_KEYS)
    ),
    "unsupervised": Design(
        "model",
        "autoregressive",
        "recurrent",
        tuple(f"method.{key}" for key in ("residual", "diagonal_bias", "decoders")),
    ),
}


def suited(values: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the chosen values that a job cannot take. A sweep's trials may differ in design."""
    unsuited = set()
    layers = values.get("method.layers") or settings.get("method.layers", 0)
    spans = (values.get("method.noise") or settings.get("method.noise")) == "deletion"
    aligned = settings.get("method.length") == "aligned" and not spans
    if not (spans or aligned) or (values.get("method.decoder_layers") or 0) > layers:
        unsuited.add("method.decoder_layers")
    if not aligned:
        unsuited |= {"method.softmax_sample", "method.label_smoothing"}
    if settings.get("method.model") == "recurrent":
        unsuited.add("train.share_spelling")
    return {key: value for key, value in values.items() if key not in unsuited}


def design_defaults(method: object, given: Collection[str]) -> dict[str, Any]:
    """Return the default for the key that selects the design, if the method has such a key."""
    if not (isinstance(method, str) and (design := DESIGNS.get(method))):
        return {}
    return {
        design.key: design.default if set(given).isdisjoint(design.older_keys) else design.older
    }
