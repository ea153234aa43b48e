"""The unsupervised method's `method` section. The defaults are our own recipe."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import setting
from denoisemt.models.layers.recurrent import RecurrentSettings


@dataclass(frozen=True)
class UnsupervisedSettings(RecurrentSettings):
    name: Literal["unsupervised"] = setting("unsupervised", "The method.")
    decoders: Literal["shared", "per_language"] = setting(
        "shared", "One decoder, told the language by its first token, or one for each."
    )
    embeddings: Literal["aligned", "random"] = setting("aligned", "How embeddings start.")
    max_length: int = setting(
        128, "Longer training sentences are cut, and longer input is split.", ge=2, le=4096
    )
    word_drop: float = setting(0.1, "p, the chance that noise drops a word.", ge=0, lt=1)
    word_shuffle: int = setting(3, "k, the most places that noise moves a word.", ge=0)
    lambda_auto: float = setting(0.0, "Weight of the auto-encoding loss.", ge=0)
    lambda_cd: float = setting(1.0, "Weight of the cross-domain loss.", ge=0)
    lambda_adv: float = setting(0.0, "Weight of the adversarial loss.", ge=0)
    label_smoothing: float = setting(0.1, "For the first two losses.", ge=0, lt=1)
    iteration_steps: int = setting(600, "Steps in an iteration; each ends in a validation.", ge=1)
    back_translator: Literal["frozen", "current"] = setting(
        "current", "After the first iteration: the model as the last one left it, or as it is."
    )
    noisy_back_translation: bool = setting(
        False, "Add noise to the network's back-translations, as to the lexicon's."
    )
    sample_lexicon: bool = setting(True, "Draw each word's translation from its likeliest ones.")
    discriminator_width: int = setting(1024, "Size of its hidden layers.", ge=1)
    discriminator_layers: int = setting(3, "Its hidden layers.", ge=1)
    discriminator_smoothing: float = setting(0.1, "Its label smoothing.", ge=0, lt=0.5)
    discriminator_learning_rate: float = setting(0.0005, "RMSProp's, at its peak.", gt=0)

    def __post_init__(self) -> None:
        if not (self.lambda_auto or self.lambda_cd):
            raise ValueError("with lambda_auto and lambda_cd both 0, nothing trains the decoder")
