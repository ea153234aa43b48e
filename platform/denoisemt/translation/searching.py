"""Translating plain sentences: cutting them into pieces, decoding those and joining the results."""

import heapq
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from denoisemt.data.batch import Batch
from denoisemt.translation.batches import Runner
from denoisemt.translation.pieces import split_tokens
from denoisemt.translation.unseen import put_back, set_aside

T = TypeVar("T")


class Hypothesis(NamedTuple):
    text: str
    score: float = 0.0  # a log-probability per token; 0 for text that is copied, or not scored
    truncated: bool = False  # whether the length limit ended some part of it


def search(
    runner: Runner, sentences: Collection[str], count: int | None
) -> dict[str, list[Hypothesis]]:
    """Return up to `count` scored translations of each sentence. With None, one that is not."""
    if not sentences:
        return {}
    model, decode, text = runner.model, runner.trained.decode, runner.vocabulary.decode

    def work(batch: Batch) -> list[list[Hypothesis]]:
        found, truncated = model.search(batch, decode, count)
        rows = zip(*(each.tolist() for each in (*found, truncated)), strict=True)
        return [
            [Hypothesis(text(t), s, cut) for t, s, cut in zip(*row, strict=True) if s > -math.inf]
            for row in rows
        ]

    return {
        sentence: best_combinations(pieces, [1] * len(pieces), count, partial(_whole, sentence))
        for sentence, pieces in _by_piece(runner, sentences, work).items()
    }


def drafts(runner: Runner, sentence: str) -> list[str]:
    """Return a sentence's drafts. One that bypasses the model has none."""

    def work(batch: Batch) -> list[list[str]]:
        rows = runner.model.drafts(batch, runner.trained.decode).tolist()
        return [[*map(runner.vocabulary.decode_draft, each)] for each in rows]

    text, aside = set_aside(sentence, runner)
    steps = side_by_side(_by_piece(runner, [text], work)[text])
    return [put_back(_whole(text, each), aside) for each in steps]


def side_by_side(drafts: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return each step's draft of every part. A part that needs fewer steps stays as it ends."""
    steps = max(map(len, drafts), default=0)
    return [[each[min(step, len(each) - 1)] for each in drafts] for step in range(steps)]


def best_combinations(
    choices: Sequence[Sequence[Hypothesis]],
    weights: Sequence[float],
    count: int | None,
    join: Callable[[list[str]], str],
) -> list[Hypothesis]:
    """Join one hypothesis from each list, in the `count` ways with the best weighted mean."""
    total = sum(weights) or 1
    # Each way is a score and its departures from the first choices, as (list, rank).
    ways: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())]
    for index, (hypotheses, weight) in enumerate(zip(choices, weights, strict=True)):
        longer = (
            (score + each.score * weight / total, (*taken, (index, rank)) if rank else taken)
            for score, taken in ways
            for rank, each in enumerate(hypotheses)
        )
        ways = heapq.nlargest(count or 1, longer, key=lambda way: way[0])
    distinct: dict[str, Hypothesis] = {}
    for score, ranks in ((score, dict(taken)) for score, taken in ways):
        parts = [each[ranks.get(index, 0)] for index, each in enumerate(choices)]
        text = join([each.text for each in parts])
        distinct.setdefault(text, Hypothesis(text, score, any(each.truncated for each in parts)))
    return [*distinct.values()]


def joined(parts: Iterable[str]) -> str:
    """Join by spaces, except after Chinese or Japanese punctuation, which holds its own."""
    spaced = (part if _is_full_width_mark(part[-1]) else f"{part} " for part in parts if part)
    return "".join(spaced).removesuffix(" ")


def well_formed(translation: str, source: str) -> str:
    """Drop any U+FFFD that the source lacks. A model learns it from damaged training text."""
    if "\ufffd" in source or "\ufffd" not in translation:
        return translation
    return re.sub(" +", " ", translation.replace("\ufffd", "")).strip()


def _whole(source: str, pieces: Iterable[str]) -> str:
    return well_formed(joined(pieces), source)


def _is_full_width_mark(character: str) -> bool:
    wide = unicodedata.east_asian_width(character) in ("F", "W")
    return wide and unicodedata.category(character).startswith("P")


def _by_piece(
    runner: Runner, sentences: Collection[str], work: Callable[[Batch], Sequence[T]]
) -> dict[str, list[T]]:
    """Return the result of `work` for each piece of each sentence."""
    pieces = [
        [(tuple(each), ()) for each in split_tokens(tokens, runner.room(tokens), runner.vocabulary)]
        for tokens in runner.source_vocabulary.encode(sentences)
    ]
    results = runner.run(work, (piece for each in pieces for piece in each))
    return {
        sentence: [results[piece] for piece in own]
        for sentence, own in zip(sentences, pieces, strict=True)
    }
