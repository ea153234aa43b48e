"""Diffusion's `method` and `decode` sections. The defaults are the reparameterised recipe."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.errors import InputError
from denoisemt.networks.transformer import TransformerSettings
from denoisemt.settings.fields import Section, setting


@dataclass(frozen=True)
class DiffusionSettings(TransformerSettings):
    name: Literal["diffusion"] = setting("diffusion", "The method.")
    noise: Literal["mask", "uniform"] = setting("mask", "What a corrupted token becomes.")
    schedule: Literal["linear", "cosine"] = setting("linear", "How ᾱ falls with t.")
    timesteps: int = setting(1000, "T, the steps of the forward process.", ge=2, le=100_000)
    time_sampling: Literal["uniform", "importance"] = setting(
        "uniform", "`importance` draws t in proportion to the root of its mean squared loss."
    )
    objective: Literal["cross_entropy", "bound"] = setting(
        "cross_entropy", "Cross-entropy on corrupted positions, or the variational bound (Eq. 8)."
    )
    label_smoothing: float = setting(0.1, "For the `cross_entropy` objective.", ge=0, lt=1)
    auxiliary_weight: float = setting(
        0.0, "Weight of a cross-entropy at every position, added to the `bound`.", ge=0
    )
    length: Literal["predicted", "fixed"] = setting(
        "predicted", "`fixed` pads each target to L, and predicts `[PAD]` like any token."
    )
    length_weight: float = setting(0.5, "Weight of a sentence's length loss, in tokens.", gt=0)
    max_length: int = setting(
        128, "L. Longer training sentences are cut, and longer input is split.", ge=2, le=4096
    )
    positions: Literal["share", "axial"] = setting(
        "share", "Sinusoids of the place and of its share of the length, or a learned grid."
    )
    time_embedding: Literal["none", "decoder", "both"] = setting(
        "none", "The stacks whose every layer sees t. With `both`, each step encodes the source."
    )
    tie_embeddings: bool = setting(True, "Use the token embeddings as the output layer.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.auxiliary_weight and self.objective != "bound":
            raise ValueError("auxiliary_weight adds to objective=bound only")
        if self.time_embedding == "both" and self.length == "predicted":
            raise ValueError(
                "length=predicted reads a source that is encoded without t: "
                "use time_embedding=decoder, or length=fixed"
            )
        if self.noise == "uniform" and self.objective == "bound" and self.time_embedding == "none":
            raise ValueError("the bound with uniform noise needs t: set time_embedding")


@dataclass(frozen=True)
class DiffusionDecodeSettings(Section):
    sampler: Literal["confidence", "posterior"] = setting(
        "confidence", "Noise the least confident tokens again, or sample the posterior (Eq. 5)."
    )
    steps: int = setting(10, "Passes through the decoder, at most T.", ge=1)
    temperature: float = setting(0.0, "Of ŷ₀. 0 takes its argmax; 1 leaves it as it is.", ge=0)
    lengths: int = setting(
        1, "Decode this many of the likeliest lengths, and keep the most confident.", ge=1
    )

    def check(self, method: DiffusionSettings) -> None:
        if self.steps > method.timesteps:
            raise InputError(
                f"decode.steps ({self.steps}) exceeds method.timesteps ({method.timesteps})"
            )
        if self.lengths > 1 and (method.length == "fixed" or self.sampler == "posterior"):
            raise InputError(
                "decode.lengths above 1 needs method.length=predicted and decode.sampler=confidence"
            )
        if self.lengths > method.max_length:
            raise InputError(
                f"decode.lengths ({self.lengths}) exceeds method.max_length ({method.max_length})"
            )
        if self.sampler == "posterior" and self.temperature and method.objective != "bound":
            raise InputError(
                "decode.sampler=posterior needs decode.temperature=0 after "
                "method.objective=cross_entropy: Eq. 5 would count the noisy token twice"
            )
