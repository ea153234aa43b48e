"""A model of your own, which writes one target token for each source position.

denoisemt train demo run.plugins=own_model.py method.name=tagger
"""

import torch
from torch.nn import functional

from denoisemt.extend import (
    IMPOSSIBLE,
    PAD,
    EncoderDecoder,
    EncoderDecoderSettings,
    Loss,
    Model,
    SearchSettings,
    register,
)


@register("tagger")
class Tagger(Model):
    Settings = EncoderDecoderSettings  # its keys in the job's `method` section
    DecodeSettings = SearchSettings  # the job's `decode` section

    def __init__(self, settings, vocabulary, token_counts):
        super().__init__(settings, vocabulary, token_counts)
        self.network = EncoderDecoder(settings, vocabulary, token_counts)
        del self.network.decoder

    def encode(self, batch):
        return self.network.encode(batch)

    def loss(self, batch, source):
        logits = self._logits(batch, source)
        labels = functional.pad(batch.target, (0, logits.shape[1] - batch.target.shape[1]))
        losses = functional.cross_entropy(logits.mT, labels, reduction="none") * source.present
        return Loss(losses.sum(1), source.present.sum())

    def translate(self, batch, decode):
        source = self.encode(batch)
        return torch.where(source.present, self._logits(batch, source).argmax(2), PAD)

    def log_probabilities(self, batch):
        logits = self._logits(batch, self.encode(batch))
        labels = functional.pad(batch.target, (0, 1))
        logits = functional.pad(logits, (0, 0, 0, labels.shape[1] - logits.shape[1]))
        scored = functional.pad(batch.target != PAD, (1, 0), value=True)
        losses = functional.cross_entropy(logits.mT, labels, reduction="none")
        return (-losses).clamp(min=IMPOSSIBLE) * scored

    def _logits(self, batch, source):
        output = self.network.output_layer().without(self.network.is_control)
        return output(source.states, batch.languages[:, 1:])
