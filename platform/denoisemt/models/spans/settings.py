"""The settings of span diffusion."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import Section, setting
from denoisemt.models.layers.encoder_decoder import UnevenSettings


@dataclass(frozen=True)
class SpanSettings(UnevenSettings):
    noise: Literal["deletion"] = setting("deletion", "It shortens every span of the target.")
    positions: Literal["share"] = setting("share", "Sinusoids of position and position / length.")
    decoder_tag: bool = setting(True, "Add the target's language to each of the decoder's inputs.")


@dataclass(frozen=True)
class SpanDecodeSettings(Section):
    steps: int | None = setting(10, "The source tokens for each span. If null, one span.", ge=1)
    temperature: float = setting(0.0, "Above 0, tokens are sampled.", ge=0)
    lengths: int | None = setting(
        None, "Decode this many candidates, and keep the best. If null, 1.", ge=1, le=128
    )
    end_penalty: float = setting(
        1.5, "Nats against ending a span. More gives longer output.", ge=-9, le=9
    )
