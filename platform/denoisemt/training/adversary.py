"""The discriminator of Lample et al., which guesses the language of each encoder state."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.models.base import Encoded, Loss


class Adversary(nn.Module):
    """The adversary tells the vocabulary's first language from the other."""

    def __init__(
        self,
        task: str,  # the task whose encoded sources it reads
        sizes: list[int],  # of the encoder's states, then of each hidden layer
        *,
        weight: float,  # of `adversarial_loss` in the model's loss
        smoothing: float,
        learning_rate: float,
    ) -> None:
        super().__init__()
        self.task, self.weight = task, weight
        self.smoothing, self.learning_rate = smoothing, learning_rate
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.layers.extend([nn.Linear(inputs, outputs), nn.LeakyReLU(0.2)])
        self.layers.append(nn.Linear(sizes[-1], 1))

    def discriminator_loss(self, source: Encoded, languages: Tensor) -> Loss:
        """Return the loss that trains the discriminator. It has no gradient for the encoder."""
        logits, labels = self.layers(source.states.detach())[..., 0], languages[:, None] != 0
        right = (((logits > 0) == labels) & source.present).sum()
        total = self._cross_entropy(logits, labels, source.present)
        return Loss(total, source.present.sum(), {"accuracy": right})

    def adversarial_loss(self, source: Encoded, languages: Tensor) -> Tensor:
        """Return L_adv, the loss against the wrong labels. It trains only the encoder."""
        fixed = {name: weight.detach() for name, weight in self.layers.named_parameters()}
        logits = torch.func.functional_call(self.layers, fixed, source.states)[..., 0]
        return self._cross_entropy(logits, languages[:, None] == 0, source.present)

    def _cross_entropy(self, logits: Tensor, labels: Tensor, present: Tensor) -> Tensor:
        smoothed = (self.smoothing + (1 - 2 * self.smoothing) * labels).expand_as(logits)
        return functional.binary_cross_entropy_with_logits(
            logits.float(), smoothed, present.float(), reduction="sum"
        )
