"""A stored model, with the settings that may be overridden once it is trained."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import torch

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location
from denoisemt.translation.model_folder import TrainedModel

if TYPE_CHECKING:
    from denoisemt.base.settings.document import Document, Overrides
    from denoisemt.data.settings import DataSettings


def find_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"there is no device {name!r}; try cpu or cuda") from error


def load_model(folder: Location, overrides: "Overrides", device: str) -> TrainedModel:
    model = TrainedModel.load(folder, find_device(device))
    # Without overrides, translating needs neither pydantic nor YAML.
    return _overridden(model, overrides, ("decode",))[0] if overrides else model


def load_for_scoring(
    folder: Location, overrides: "Overrides", device: str
) -> tuple[TrainedModel, "DataSettings"]:
    from denoisemt.base.settings.validation import validate
    from denoisemt.data.settings import DataSettings
    from denoisemt.runs.job import anchored

    model = TrainedModel.load(folder, find_device(device))
    model, document = _overridden(model, overrides, ("decode", "data"))
    return model, anchored(validate(document, "data", {"data": DataSettings}))


def _overridden(
    model: TrainedModel, overrides: "Overrides", sections: tuple[str, ...]
) -> tuple[TrainedModel, "Document"]:
    from denoisemt.base.settings.document import Document
    from denoisemt.base.settings.validation import validate
    from denoisemt.runs.job import RunSettings

    stored = {"decode": asdict(model.decode), "data": model.data, "run": {"seed": model.seed}}
    document = Document.of(stored).override(overrides)
    given = overrides if isinstance(overrides, Mapping) else document.origins
    for key in given:
        if key.partition(".")[0] not in sections and key != "run.seed":
            allowed = ", ".join(f"{section}.*" for section in sections)
            raise InputError(f"{key} cannot be set for a trained model; {allowed} and run.seed can")
    decode = validate(document, "decode", {"decode": type(model.decode)})
    model.method.check(model.settings, decode)
    seed = validate(document, "run", {"run": RunSettings}).seed
    return replace(model, decode=decode, seed=seed), document
