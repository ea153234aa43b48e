"""The settings of multinomial diffusion."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.errors import InputError
from denoisemt.base.settings.fields import Section, setting
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings, UnevenSettings

BACK_TRANSLATION_STEPS = 4


@dataclass(frozen=True)
class MultinomialSettings(EncoderDecoderSettings):
    noise: str = setting(
        "mask",
        "π, which replaces corrupted tokens: `mask`, `uniform`, `unigram`, `learned` or a "
        "plug-in's. `deletion` chooses span diffusion.",
    )
    length: Literal["aligned", "predicted", "fixed"] = setting(
        "aligned",
        "`aligned` writes tokens and blanks over the source. `fixed` pads each target to L.",
    )
    schedule: Literal["linear", "cosine"] = setting("linear", "How ᾱ falls with t.")
    timesteps: int = setting(1000, "T, the steps of the forward process.", ge=2, le=100_000)
    time_embedding: Literal["none", "decoder", "both"] = setting(
        "none", "The stacks whose every layer sees t. With `both`, each step encodes the source."
    )

    @property
    def on_bound(self) -> bool:
        """Say whether the loss is the variational bound."""
        return False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_embedding == "both" and self.length != "fixed":
            raise ValueError(
                f"length={self.length} reads a source that is encoded without t: "
                "use time_embedding=decoder, or length=fixed"
            )
        if self.noise == "learned" and not self.on_bound:
            raise ValueError(
                "noise=learned needs objective=bound, and so length=predicted or fixed: "
                "only the bound has a gradient for π"
            )


@dataclass(frozen=True)
class AlignedSettings(MultinomialSettings, UnevenSettings):
    label_smoothing: float = setting(0.0, "The cross-entropy's label smoothing.", ge=0, lt=1)
    softmax_sample: int | None = setting(
        None, "The tokens in a training step's softmax. If null, all.", ge=16
    )


@dataclass(frozen=True)
class DiffusionSettings(MultinomialSettings):
    """The defaults give Zheng et al.'s reparameterised model."""

    length: Literal["aligned", "predicted", "fixed"] = setting(
        "predicted", "`predicted` from the source, or `fixed`, which pads each target to L."
    )
    time_sampling: Literal["uniform", "importance"] = setting(
        "uniform", "`importance` draws t in proportion to the root of its mean squared loss."
    )
    objective: Literal["cross_entropy", "bound"] = setting(
        "cross_entropy", "Cross-entropy on corrupted positions, or the variational bound (Eq. 8)."
    )
    auxiliary_weight: float = setting(
        0.0, "Weight of a cross-entropy at every position, added to the `bound`.", ge=0
    )
    length_weight: float = setting(0.5, "Weight of the length loss, relative to one token's.", gt=0)
    decoder_tag: bool = setting(True, "Add the target's language to each of the decoder's inputs.")

    @property
    def on_bound(self) -> bool:
        return self.objective == "bound"

    @property
    def takes_any_length(self) -> bool:
        return False

    @property
    def cuts_sentences(self) -> bool:
        return self.length == "fixed"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.auxiliary_weight and not self.on_bound:
            raise ValueError("auxiliary_weight adds to objective=bound only")
        if self.noise != "mask" and self.on_bound and self.time_embedding == "none":
            raise ValueError(f"the bound with {self.noise} noise needs t: set time_embedding")


@dataclass(frozen=True)
class DiffusionDecodeSettings(Section):
    sampler: Literal["confidence", "posterior"] = setting(
        "confidence", "Corrupt the least confident tokens again, or sample the posterior (Eq. 5)."
    )
    steps: int | None = setting(10, "Decoder passes. If null, all T.", ge=1)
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

    def candidates(self, method: MultinomialSettings) -> int:
        several = method.length == "predicted" and self.sampler == "confidence"
        return self.lengths or (min(3, method.max_length) if several else 1)

    def check(self, method: MultinomialSettings) -> None:
        count = self.candidates(method)
        if count > method.max_length:
            raise InputError(
                f"decode.lengths ({count}) exceeds method.max_length ({method.max_length})"
            )
        if self.steps and self.steps > method.timesteps:
            raise InputError(
                f"decode.steps ({self.steps}) exceeds method.timesteps ({method.timesteps})"
            )
        if count > 1 and (method.length == "fixed" or self.sampler == "posterior"):
            raise InputError(
                "decode.lengths above 1 needs decode.sampler=confidence, and a method.length "
                "other than fixed"
            )
        if self.sampler == "posterior" and self.temperature and not method.on_bound:
            raise InputError(
                "decode.sampler=posterior needs decode.temperature=0 unless "
                "method.objective=bound: Eq. 5 would count the noisy token twice"
            )
