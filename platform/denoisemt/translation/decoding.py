"""Text in, text out, line for line."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.data.batch import Batch, Example
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.pieces import split_sentences, split_tokens
from denoisemt.translation.unseen import put_back, set_aside

BATCH_SIZE = 64
FULL_WIDTH_ENDS = tuple("。！？」』")

Tags = tuple[int, int]
Piece = tuple[int, ...]
Decoder = Callable[[Batch], Tensor]  # to [batch, drafts, length]; the last draft is the answer


def route(model: TrainedModel, source: str, target: str, via: str | None) -> list[Tags]:
    """The legs of a translation."""
    stops = [model.vocabulary.tag(each) for each in (source, via, target) if each is not None]
    if stops[0] == stops[-1]:
        raise InputError(f"the source and target languages are both {source}")
    if len(set(stops)) < len(stops):
        raise InputError(f"via must be a third language, not {via}")
    return list(pairwise(stops))


def translate_lines(
    model: TrainedModel,
    lines: Sequence[str],
    source: str,
    target: str,
    via: str | None = None,
    batch_size: int = BATCH_SIZE,
) -> list[str]:
    def decoder(batch: Batch) -> Tensor:
        return model.method.translate(batch, model.decode)[:, None]

    for tags in route(model, source, target, via):
        lines = [drafts[-1] for drafts in _drafts(model, lines, tags, decoder, batch_size)]
    return list(lines)


def trace_line(
    model: TrainedModel, line: str, source: str, target: str, via: str | None
) -> list[str]:
    def decoder(batch: Batch) -> Tensor:
        return model.method.trace(batch, model.decode)

    drafts: list[str] = []
    for tags in route(model, source, target, via):
        drafts += _drafts(model, drafts[-1:] or [line], tags, decoder, BATCH_SIZE)[0]
    return drafts


def _drafts(
    model: TrainedModel, lines: Sequence[str], tags: Tags, decoder: Decoder, batch_size: int
) -> list[list[str]]:
    vocabulary = model.vocabulary
    parsed = [[set_aside(each, model) for each in split_sentences(line)] for line in lines]
    sentences = list({text for line in parsed for text, _ in line})
    pieces = {
        text: [tuple(piece) for piece in split_tokens(tokens, model.method.max_length, vocabulary)]
        for text, tokens in zip(sentences, vocabulary.encode(sentences), strict=True)
    }
    distinct = {piece for each in pieces.values() for piece in each}
    answers = _answers(model, distinct, tags, decoder, batch_size)
    count = max(map(len, answers.values()), default=1)
    return [
        [
            _joined(
                [
                    put_back(_joined([answers[piece][draft] for piece in pieces[text]]), aside)
                    for text, aside in line
                ]
            )
            for draft in range(count)
        ]
        for line in parsed
    ]


def _answers(
    model: TrainedModel, pieces: set[Piece], tags: Tags, decoder: Decoder, batch_size: int
) -> dict[Piece, list[str]]:
    ordered = sorted(pieces, key=lambda piece: (len(piece), piece))
    answers = {}
    with torch.inference_mode(), torch.autocast(model.device.type, torch.bfloat16, model.bfloat16):
        for start in range(0, len(ordered), batch_size):
            group = ordered[start : start + batch_size]
            # Seeded by content, so a sentence's answer does not depend on where it stands.
            examples = [Example(derive_key(model.seed, tags, each), tags, each) for each in group]
            outputs = decoder(Batch.collate(examples, model.device)).tolist()
            for piece, (*noisy, last) in zip(group, outputs, strict=True):
                answers[piece] = [*map(model.vocabulary.show, noisy), model.vocabulary.decode(last)]
    return answers


def _joined(parts: list[str]) -> str:
    """No space follows a Chinese or Japanese full stop."""
    spaced = (part if part.endswith(FULL_WIDTH_ENDS) else f"{part} " for part in parts if part)
    return "".join(spaced).removesuffix(" ")
