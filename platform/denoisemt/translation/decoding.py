"""Translating lines of text: splitting them, batching the pieces and joining the results."""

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

Leg = tuple[int, int]
Piece = tuple[int, ...]
Decoder = Callable[[Batch], Tensor]  # to [batch, drafts, length]; the last draft is the translation


def translation_legs(trained: TrainedModel, source: str, target: str, via: str | None) -> list[Leg]:
    """Return the pairs of language indices to translate between, in order."""
    stops = [
        trained.vocabulary.language_index(each)
        for each in (source, via, target)
        if each is not None
    ]
    if stops[0] == stops[-1]:
        raise InputError(f"the source and target languages are both {source}")
    if len(set(stops)) < len(stops):
        raise InputError(f"via must be a third language, not {via}")
    return list(pairwise(stops))


def translate_lines(
    trained: TrainedModel,
    lines: Sequence[str],
    source: str,
    target: str,
    via: str | None = None,
    batch_size: int = BATCH_SIZE,
) -> list[str]:
    def decoder(batch: Batch) -> Tensor:
        return trained.model.translate(batch, trained.decode)[:, None]

    for leg in translation_legs(trained, source, target, via):
        lines = [drafts[-1] for drafts in _drafts(trained, lines, leg, decoder, batch_size)]
    return list(lines)


def draft_line(
    trained: TrainedModel, line: str, source: str, target: str, via: str | None
) -> list[str]:
    def decoder(batch: Batch) -> Tensor:
        return trained.model.drafts(batch, trained.decode)

    drafts: list[str] = []
    for leg in translation_legs(trained, source, target, via):
        drafts += _drafts(trained, drafts[-1:] or [line], leg, decoder, BATCH_SIZE)[0]
    return drafts


def _drafts(
    trained: TrainedModel, lines: Sequence[str], leg: Leg, decoder: Decoder, batch_size: int
) -> list[list[str]]:
    vocabulary = trained.vocabulary
    parsed = [[set_aside(each, trained) for each in split_sentences(line)] for line in lines]
    sentences = list({text for line in parsed for text, _ in line})
    pieces = {
        text: [
            tuple(piece)
            for piece in split_tokens(tokens, trained.model.settings.max_length, vocabulary)
        ]
        for text, tokens in zip(sentences, vocabulary.encode(sentences), strict=True)
    }
    distinct = {piece for each in pieces.values() for piece in each}
    translated = _translate_pieces(trained, distinct, leg, decoder, batch_size)
    count = max(map(len, translated.values()), default=1)
    return [
        [
            _joined(
                [
                    put_back(_joined([translated[piece][draft] for piece in pieces[text]]), aside)
                    for text, aside in line
                ]
            )
            for draft in range(count)
        ]
        for line in parsed
    ]


def _translate_pieces(
    trained: TrainedModel, pieces: set[Piece], leg: Leg, decoder: Decoder, batch_size: int
) -> dict[Piece, list[str]]:
    ordered = sorted(pieces, key=lambda piece: (len(piece), piece))
    translated, tags = {}, tuple(trained.vocabulary.tags[language] for language in leg)
    with (
        torch.inference_mode(),
        torch.autocast(trained.device.type, torch.bfloat16, trained.bfloat16),
    ):
        for start in range(0, len(ordered), batch_size):
            group = ordered[start : start + batch_size]
            # The key comes from the content, so a translation does not depend on its line number.
            examples = [Example(derive_key(trained.seed, tags, each), leg, each) for each in group]
            outputs = decoder(Batch.collate(examples, trained.device)).tolist()
            for piece, (*noisy, last) in zip(group, outputs, strict=True):
                translated[piece] = [
                    *map(trained.vocabulary.decode_draft, noisy),
                    trained.vocabulary.decode(last),
                ]
    return translated


def _joined(parts: list[str]) -> str:
    """Join by spaces, except after a Chinese or Japanese full stop."""
    spaced = (part if part.endswith(FULL_WIDTH_ENDS) else f"{part} " for part in parts if part)
    return "".join(spaced).removesuffix(" ")
