"""Copying names and numbers from the source, in the manner of Nguyen and Chiang (2018)."""

from collections.abc import Sequence
from itertools import repeat

from torch import Tensor, nn

from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.base import Encoded
from denoisemt.models.layers.encoder_decoder import EncoderDecoder, EncoderDecoderSettings
from denoisemt.models.layers.transformer import Context, Past, attend


class CopyAttention(nn.Module):
    """One attention head that adds the embeddings of source tokens to the decoder's output.

    The output layer is the same table of embeddings, so that raises those tokens' logits.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width, bias=False)
        self.query, self.gate = nn.Linear(width, width), nn.Linear(width, 1)

    def context(self, source: Encoded, embeddings: Tensor) -> Context:
        keys = self.key(source.states)[:, None]
        return Context(keys, embeddings[:, None].to(keys.dtype), source.present[:, None, None, :])

    def forward(self, states: Tensor, context: Context) -> Tensor:  # [batch, length, width]
        copied = attend(self.query(states)[:, None], context)[:, 0]
        return states.addcmul(self.gate(states).sigmoid(), copied, value=states.shape[2] ** 0.5)


class CopyingEncoderDecoder(EncoderDecoder):
    def __init__(
        self,
        settings: EncoderDecoderSettings,
        vocabulary: Vocabulary,
        token_counts: Tensor,
        *,
        copy: bool,
        decoder_layers: int | None = None,
    ) -> None:
        super().__init__(settings, vocabulary, token_counts, decoder_layers)
        self.copy = CopyAttention(settings.width) if copy else None

    def contexts(self, batch: Batch, source: Encoded) -> list[Context]:
        """Return what each decoder layer attends to, and last what the copying head does."""
        contexts = self.decoder.contexts(source)
        if self.copy:
            embeddings = nn.functional.embedding(self.source_tokens(batch), self.output_weight)
            contexts.append(self.copy.context(source, embeddings))
        return contexts

    def copied(self, states: Tensor, contexts: Sequence[Context]) -> Tensor:
        return self.copy(states, contexts[-1]) if self.copy else states

    def decode_step(
        self,
        states: Tensor,  # [batch, sequences, width]: the next input of each sequence
        visible: Tensor | None,  # masks these and all earlier inputs; one sequence needs none
        contexts: Sequence[Context],
        past: Sequence[Past],
    ) -> tuple[Tensor, list[Past]]:
        cache = []
        for layer, source, own in zip(self.decoder, contexts, past or repeat(None), strict=False):
            states, kept = layer.step(states, visible, source, own)
            cache.append(kept)
        return self.copied(self.decoder.norm(states), contexts), cache
