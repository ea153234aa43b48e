"""The autoregressive method's `method` section."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.methods.supervised import SupervisedSettings
from denoisemt.settings.fields import setting


@dataclass(frozen=True)
class AutoregressiveSettings(SupervisedSettings):
    name: Literal["autoregressive"] = setting("autoregressive", "The method.")
