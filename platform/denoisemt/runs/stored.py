"""Loading a stored model, with the settings that may still be overridden after training."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import torch

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import flatten
from denoisemt.models.layers.search import decoding_defaults
from denoisemt.translation.model_folder import ModelFolder, TrainedModel

if TYPE_CHECKING:
    from denoisemt.base.settings.document import Overrides


def load_model(
    folder: ModelFolder,
    overrides: "Overrides",
    device: str,
    sections: tuple[str, ...] = ("decode",),
) -> TrainedModel:
    """`overrides` may set `run.seed` and the keys of these `sections`."""
    trained = folder.load(_find_device(device))
    if not overrides:
        return trained
    # These are imported late because translating without overrides needs neither pydantic nor YAML.
    from denoisemt.base.settings.document import Document
    from denoisemt.base.settings.validation import validate
    from denoisemt.runs.settings import RunSettings

    config = trained.config
    document = Document.of({"data": config.data, "run": {"seed": config.seed}}).override(overrides)
    stored = flatten(config.decode, "decode.")
    document = document.over(decoding_defaults(stored, flatten(document.tree)))
    for key in overrides if isinstance(overrides, Mapping) else document.origins:
        if key.partition(".")[0] not in sections and key != "run.seed":
            allowed = ", ".join(f"{section}.*" for section in sections)
            raise InputError(f"{key} cannot be set for a trained model; {allowed} and run.seed can")
    decode = validate(document, "decode", {"decode": type(trained.decode)})
    trained.model.check(trained.model.settings, decode)
    return replace(
        trained, decode=decode, seed=validate(document, "run", {"run": RunSettings}).seed
    )


def _find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"there is no device {name!r}; try cpu or cuda") from error
