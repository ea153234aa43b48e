"""What a run inherits from the model that `train.init_from` names."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.locations import Location
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.training.recipes.registry import CHOOSING, find_method
from denoisemt.translation.model_folder import ModelFolder


class ParentModel:
    """The settings and vocabulary of the model to fine-tune. Only workers load its weights."""

    def __init__(self, run: Location) -> None:
        stored = ModelFolder.find(run)
        self.folder, self._config = stored.checkpoint or stored.path, stored.config()
        self.vocabulary = stored.vocabulary()
        self._classes = find_method(self._config.method)
        self.method = self._classes.Settings(**self._config.method)

    def defaults(self) -> dict[str, Any]:
        """Return the settings, by dotted key, that apply unless the job gives others."""
        reset = *self._classes.recipe.not_inherited, "max_length"  # The job may need a longer one.
        method = {key: value for key, value in asdict(self.method).items() if key not in reset}
        decode = asdict(self._classes.model.DecodeSettings(**self._config.decode))
        return flatten({"method": method, "decode": decode})

    def tokenizer(self) -> TokenizerSettings:
        size = max(32, self.vocabulary.size)
        return TokenizerSettings(size, "lossless" if self.vocabulary.lossless else "wordpiece")

    def check_choice(self, method: Mapping[str, Any]) -> None:
        """Raise InputError if a job's `method` section chooses another model."""
        for key in CHOOSING:
            if (own := getattr(self.method, key, None)) not in (None, method.get(key)):
                raise InputError(
                    f"{self.folder} is a model of method.{key}={own}, not {method.get(key)}"
                )

    def check(self, method: Any) -> None:
        model, stored = self._classes.model, self.method
        tunable = *model.tunable, *["max_length"] * stored.takes_any_length
        fixed = [each.name for each in fields(model.Settings) if each.name not in tunable]
        changes = [
            f"method.{key} is {getattr(stored, key)}, not {getattr(method, key)}"
            for key in (*fixed, *self._classes.recipe.fixed)
            if getattr(method, key) != getattr(stored, key)
        ]
        if changes:
            raise InputError(f"in {self.folder}, {'; '.join(changes)}; leave these out of the job")


def extend_counts(parent: Tensor, new: Tensor) -> Tensor:
    """Return [languages, vocabulary] token counts for a fine-tuned model.

    Counts are part of the output bias, so the parent's must not change. Only tokens that it lacks
    are added, scaled down if the new corpus is the larger.
    """
    known = len(parent)  # A new language has no counts to keep.
    parent = functional.pad(parent, (0, new.shape[1] - parent.shape[1]))
    new, languages = new[:known], new[known:]
    scale = (parent.sum(1, keepdim=True) / new.sum(1, keepdim=True).clamp(min=1)).clamp(max=1)
    added = (new * scale).ceil().long().minimum(parent.amax(1, keepdim=True))
    return torch.cat([torch.where(parent > 0, parent, added), languages])
