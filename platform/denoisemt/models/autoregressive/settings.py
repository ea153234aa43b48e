"""The autoregressive method's `method` section."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import setting
from denoisemt.models.supervised import SupervisedSettings


@dataclass(frozen=True)
class AutoregressiveSettings(SupervisedSettings):
    name: Literal["autoregressive"] = setting("autoregressive", "The method.")
