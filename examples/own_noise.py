"""A noise process of your own: corrupted tokens are drawn by a power of their frequency.

denoisemt train own_noise.yaml
echo 'Die Katze schläft.' | denoisemt translate runs/own_noise --from de --to en \
    --plugin own_noise.py
"""

from dataclasses import dataclass

from torch import Tensor

from denoisemt.extend import Noise, Section, register, setting


@dataclass(frozen=True)
class TemperedSettings(Section):
    noise_power: float = setting(0.5, "0 gives uniform noise, and 1 unigram noise.", ge=0, le=2)


@register("tempered")
class Tempered(Noise):
    Settings = TemperedSettings  # Its keys join the job's `method` section.

    def weights(self, token_counts: Tensor) -> Tensor:
        return (token_counts.sum(0) + 1) ** self.settings.noise_power
