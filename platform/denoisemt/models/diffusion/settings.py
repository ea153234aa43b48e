"""The diffusion model's settings. The defaults follow Zheng et al.'s reparameterised model."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import Section, setting
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings


@dataclass(frozen=True)
class DiffusionSettings(EncoderDecoderSettings):
    noise: Literal["mask", "uniform", "unigram", "learned"] = setting(
        "mask", "π, which a corrupted token is drawn from. `learned` starts as `uniform`."
    )
    schedule: Literal["linear", "cosine"] = setting("linear", "How ᾱ falls with t.")
    timesteps: int = setting(1000, "T, the steps of the forward process.", ge=2, le=100_000)
    time_sampling: Literal["uniform", "importance"] = setting(
        "uniform", "`importance` draws t in proportion to the root of its mean squared loss."
    )
    objective: Literal["cross_entropy", "bound"] = setting(
        "cross_entropy", "Cross-entropy on corrupted positions, or the variational bound (Eq. 8)."
    )
    auxiliary_weight: float = setting(
        0.0, "Weight of a cross-entropy at every position, added to the `bound`.", ge=0
    )
    length: Literal["predicted", "fixed"] = setting(
        "predicted", "`fixed` pads each target to L, and predicts `[PAD]` like any token."
    )
    length_weight: float = setting(0.5, "Weight of the length loss, relative to one token's.", gt=0)
    time_embedding: Literal["none", "decoder", "both"] = setting(
        "none", "The stacks whose every layer sees t. With `both`, each step encodes the source."
    )
    decoder_tag: bool = setting(True, "Add the target's language to each of the decoder's inputs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.auxiliary_weight and self.objective != "bound":
            raise ValueError("auxiliary_weight adds to objective=bound only")
        if self.time_embedding == "both" and self.length == "predicted":
            raise ValueError(
                "length=predicted reads a source that is encoded without t: "
                "use time_embedding=decoder, or length=fixed"
            )
        if self.noise == "learned" and self.objective != "bound":
            raise ValueError(
                "noise=learned needs objective=bound: only the bound has a gradient for π"
            )
        if self.noise != "mask" and self.objective == "bound" and self.time_embedding == "none":
            raise ValueError(f"the bound with {self.noise} noise needs t: set time_embedding")


@dataclass(frozen=True)
class DiffusionDecodeSettings(Section):
    sampler: Literal["confidence", "posterior"] = setting(
        "confidence", "Corrupt the least confident tokens again, or sample the posterior (Eq. 5)."
    )
    steps: int | None = setting(10, "Passes through the decoder, at most T. If null, T.", ge=1)
    temperature: float = setting(0.0, "The softmax temperature of ŷ₀. 0 takes the argmax.", ge=0)
    lengths: int | None = setting(
        None, "Decode this many likely lengths, and keep the best. If null, 3 if possible.", ge=1
    )
    pace: Literal["linear", "cosine"] = setting(
        "linear", "How the noise falls from step to step, with `confidence`."
    )
    apart: bool = setting(True, "With `confidence`, fix neighbouring tokens at different steps.")

    def candidates(self, method: DiffusionSettings) -> int:
        several = method.length == "predicted" and self.sampler == "confidence"
        return self.lengths or (min(3, method.max_length) if several else 1)

    def check(self, method: DiffusionSettings) -> None:
        if self.steps and self.steps > method.timesteps:
            raise InputError(
                f"decode.steps ({self.steps}) exceeds method.timesteps ({method.timesteps})"
            )
        count = self.candidates(method)
        if count > 1 and (method.length == "fixed" or self.sampler == "posterior"):
            raise InputError(
                "decode.lengths above 1 needs method.length=predicted and decode.sampler=confidence"
            )
        if count > method.max_length:
            raise InputError(
                f"decode.lengths ({count}) exceeds method.max_length ({method.max_length})"
            )
        if self.sampler == "posterior" and self.temperature and method.objective != "bound":
            raise InputError(
                "decode.sampler=posterior needs decode.temperature=0 after "
                "method.objective=cross_entropy: Eq. 5 would count the noisy token twice"
            )
