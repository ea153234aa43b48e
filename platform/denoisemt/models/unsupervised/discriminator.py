"""The network that guesses, from one encoder state, which language was read."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.data.vocabulary import FIRST_TAG
from denoisemt.models.base import Loss
from denoisemt.models.unsupervised.network import Encoded
from denoisemt.models.unsupervised.settings import UnsupervisedSettings


class Discriminator(nn.Module):
    def __init__(self, settings: UnsupervisedSettings) -> None:
        super().__init__()
        self.smoothing = settings.discriminator_smoothing
        self.layers, size = nn.Sequential(), settings.width
        for _ in range(settings.discriminator_layers):
            self.layers.extend([nn.Linear(size, settings.discriminator_width), nn.LeakyReLU(0.2)])
            size = settings.discriminator_width
        self.layers.append(nn.Linear(size, 1))

    def own_loss(self, source: Encoded, tags: Tensor) -> Loss:
        """It moves the discriminator alone."""
        states, labels = _labelled(source, tags)
        logits = self.layers(states.detach())[:, 0]
        right = ((logits > 0) == labels).sum()
        return Loss(self._cross_entropy(logits, labels), source.present.sum(), {"accuracy": right})

    def adversarial_loss(self, source: Encoded, tags: Tensor) -> Tensor:
        """L_adv: the loss against the other language's label. It moves the encoder alone."""
        states, labels = _labelled(source, tags)
        fixed = {name: weight.detach() for name, weight in self.layers.named_parameters()}
        logits = torch.func.functional_call(self.layers, fixed, states)[:, 0]
        return self._cross_entropy(logits, ~labels)

    def _cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        smoothed = torch.where(labels, 1 - self.smoothing, self.smoothing)
        return functional.binary_cross_entropy_with_logits(
            logits.float(), smoothed, reduction="sum"
        )


def _labelled(source: Encoded, tags: Tensor) -> tuple[Tensor, Tensor]:
    labels = (tags != FIRST_TAG)[:, None].expand_as(source.present)
    return source.states[source.present], labels[source.present]
