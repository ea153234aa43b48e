"""Token ids in, text out, line for line."""

from collections.abc import Sequence

import torch

from denoisemt.corpus.batch import Batch, Example
from denoisemt.randomness import derive_key
from denoisemt.translation.model import Model
from denoisemt.translation.pieces import split_sentences, split_tokens

BATCH_SIZE = 64


def translate_tokens(
    model: Model,
    lines: Sequence[list[int]],
    source: str,
    target: str,
    batch_size: int = BATCH_SIZE,
) -> list[str]:
    vocabulary, method = model.vocabulary, model.method
    tags = vocabulary.tag(source), vocabulary.tag(target)
    pieces = [
        [
            tuple(piece)
            for part in (split_sentences(tokens, vocabulary) if method.by_sentence else [tokens])
            for piece in split_tokens(part, method.max_length, vocabulary)
        ]
        for tokens in lines
    ]
    distinct = sorted({piece for line in pieces for piece in line}, key=lambda p: (len(p), p))
    answers: dict[tuple[int, ...], str] = {}
    with torch.inference_mode():
        for start in range(0, len(distinct), batch_size):
            group = distinct[start : start + batch_size]
            # Seeded by content, so a sentence's answer does not depend on where it stands.
            examples = [Example(derive_key(model.seed, tags, each), tags, each) for each in group]
            outputs = method.translate(Batch.collate(examples, model.device), model.decode)
            answers.update(zip(group, map(vocabulary.decode, outputs.tolist()), strict=True))
    return [" ".join(filter(None, (answers[piece] for piece in line))) for line in pieces]
