"""Translating held-out text, with the lines shared out among the workers."""

from collections.abc import Sequence
from statistics import fmean

from denoisemt.corpus.heldout import Direction
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.training.peers import Peers
from denoisemt.translation.decoding import translate_tokens
from denoisemt.translation.model import Model


def translate_lines(
    model: Model, lines: Sequence[str], direction: Direction, peers: Peers
) -> list[str]:
    def work(part: Sequence[str]) -> list[str]:
        tokens = model.vocabulary.encode(part)
        return translate_tokens(model, tokens, direction.source, direction.target)

    return peers.share_out(work, lines)


def validate(
    model: Model, directions: Sequence[Direction], lines: int | None, peers: Peers
) -> dict[str, float]:
    """`bleu` by direction, and as `valid/bleu` the mean that a model is chosen on.

    Zero-shot directions stay out of the mean: choosing on them would use their pairs.
    """
    metrics, trained = {}, []
    for direction in directions:
        hypotheses = translate_lines(model, direction.sources[:lines], direction, peers)
        bleu = normalised_bleu(hypotheses, direction.references[:lines])
        metrics[f"valid/{direction.name}/bleu"] = bleu
        if not model.is_zero_shot(direction.source, direction.target):
            trained.append(bleu)
    return metrics | ({"valid/bleu": fmean(trained)} if trained else {})
