"""The diffusion model's settings. Missing keys give Zheng et al.'s reparameterised model."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import Section, setting
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings

# These concern the noise that replaces tokens, and mean nothing to the noise that deletes them.
TOKEN_NOISE_KEYS = (
    *("schedule", "timesteps", "time_sampling", "time_embedding"),
    *("objective", "auxiliary_weight", "length_weight", "positions", "softmax_sample"),
)
# These mean nothing to a canvas that is aligned with the source.
UNALIGNED_KEYS = ("objective", "time_sampling", "length_weight", "decoder_tag")
BACK_TRANSLATION_STEPS = 4  # of a multinomial model


@dataclass(frozen=True)
class DiffusionSettings(EncoderDecoderSettings):
    noise: Literal["deletion", "mask", "uniform", "unigram", "learned"] = setting(
        "mask", "`deletion` shortens spans. The others are π, which replaces corrupted tokens."
    )
    decoder_layers: int | None = setting(
        None,
        "With `deletion` or `aligned`, the decoder's part of twice `layers`. If null, half.",
        ge=1,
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
    length: Literal["aligned", "predicted", "fixed"] = setting(
        "predicted",
        "`aligned` writes tokens and blanks over the source. `fixed` pads each target to L.",
    )
    softmax_sample: int | None = setting(
        None, "With `aligned`, the tokens in a training step's softmax. If null, all.", ge=16
    )
    length_weight: float = setting(0.5, "Weight of the length loss, relative to one token's.", gt=0)
    time_embedding: Literal["none", "decoder", "both"] = setting(
        "none", "The stacks whose every layer sees t. With `both`, each step encodes the source."
    )
    decoder_tag: bool = setting(True, "Add the target's language to each of the decoder's inputs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise == "deletion":
            self._refuse(TOKEN_NOISE_KEYS, "noise=deletion; set noise=mask")
            if self.length == "fixed":
                raise ValueError("length=fixed does not go with noise=deletion; set noise=mask")
        elif self.length == "aligned":
            self._refuse(UNALIGNED_KEYS, "length=aligned; set length=predicted")
        elif self.decoder_layers:
            raise ValueError("decoder_layers needs noise=deletion or length=aligned")
        elif self.softmax_sample:
            raise ValueError("softmax_sample needs length=aligned")
        if (self.decoder_layers or 0) >= 2 * self.layers:
            raise ValueError("decoder_layers must be below twice layers, to leave an encoder")
        if self.auxiliary_weight and self.objective != "bound":
            raise ValueError("auxiliary_weight adds to objective=bound only")
        if self.time_embedding == "both" and self.length != "fixed":
            raise ValueError(
                f"length={self.length} reads a source that is encoded without t: "
                "use time_embedding=decoder, or length=fixed"
            )
        if self.noise == "learned" and self.objective != "bound":
            raise ValueError(
                "noise=learned needs objective=bound: only the bound has a gradient for π"
            )
        if self.noise != "mask" and self.objective == "bound" and self.time_embedding == "none":
            raise ValueError(f"the bound with {self.noise} noise needs t: set time_embedding")

    def _refuse(self, keys: tuple[str, ...], conflict: str) -> None:
        """Raise ValueError for the first of these keys that is not at its default."""
        for key in keys:
            if getattr(self, key) != getattr(DiffusionSettings, key):
                raise ValueError(f"{key} does not go with {conflict}")


@dataclass(frozen=True)
class DiffusionDecodeSettings(Section):
    sampler: Literal["confidence", "posterior"] = setting(
        "confidence", "Corrupt the least confident tokens again, or sample the posterior (Eq. 5)."
    )
    steps: int | None = setting(
        10,
        "Decoder passes; with `deletion`, the source tokens for each span. If null, the most.",
        ge=1,
    )
    temperature: float = setting(0.0, "The softmax temperature of ŷ₀. 0 takes the argmax.", ge=0)
    lengths: int | None = setting(
        None,
        "Decode this many candidates, and keep the best. If null, 1 or, if predicted, 3.",
        ge=1,
    )
    pace: Literal["linear", "cosine"] = setting(
        "linear", "How the noise falls from step to step, with `confidence`."
    )
    apart: bool = setting(True, "With `confidence`, fix neighbouring tokens at different steps.")
    end_penalty: float = setting(
        1.5, "With `deletion`, nats against ending a span. More gives longer output.", ge=-9, le=9
    )

    def candidates(self, method: DiffusionSettings) -> int:
        several = method.length == "predicted" and self.sampler == "confidence"
        return self.lengths or (min(3, method.max_length) if several else 1)

    def check(self, method: DiffusionSettings) -> None:
        count = self.candidates(method)
        if count > method.max_length:
            raise InputError(
                f"decode.lengths ({count}) exceeds method.max_length ({method.max_length})"
            )
        if method.noise == "deletion":
            return
        if self.steps and self.steps > method.timesteps:
            raise InputError(
                f"decode.steps ({self.steps}) exceeds method.timesteps ({method.timesteps})"
            )
        if count > 1 and (method.length == "fixed" or self.sampler == "posterior"):
            raise InputError(
                "decode.lengths above 1 needs decode.sampler=confidence, and a method.length "
                "other than fixed"
            )
        if self.sampler == "posterior" and self.temperature and method.objective != "bound":
            raise InputError(
                "decode.sampler=posterior needs decode.temperature=0 after "
                "method.objective=cross_entropy: Eq. 5 would count the noisy token twice"
            )
