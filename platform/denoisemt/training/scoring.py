"""Scoring a saved model on held-out text."""

from collections.abc import Sequence

from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.heldout import Direction
from denoisemt.data.normalisation import normalise
from denoisemt.evaluation.language import on_target
from denoisemt.evaluation.metrics import (
    length_ratio,
    repetition_rate,
    sentence_bleu,
    standard_scores,
)
from denoisemt.evaluation.results import DirectionScores, Results, Sample
from denoisemt.training.peers import Peers
from denoisemt.training.validation import direction_bleu, shared_translator
from denoisemt.translation.model_folder import WEIGHTS, TrainedModel, weights_digest


def score_model(
    model: TrainedModel,
    weights: str,
    directions: Sequence[Direction],
    peers: Peers,
    folder: Location | None,
    via: str | None = None,
) -> Results:
    """Translate every line, and leave the translations and their scores in `folder`."""
    translate = shared_translator(model, peers, via)
    translated = [(way, translate(way.sources, way.source, way.target)) for way in directions]
    results = Results(
        weights,
        peers.share_out(lambda part: [_scores(model, *each, via) for each in part], translated),
        [_sample(model.seed, *each) for each in translated],
    )
    if folder and peers.is_rank_zero:
        for direction, hypotheses in translated:
            write_text(folder / f"{direction.name}.txt", "".join(f"{h}\n" for h in hypotheses))
        results.save(folder)
    return results


def current_results(folder: Location) -> Results | None:
    """The scores in a folder of a run's `eval/`, if they are those of its present model."""
    results, model = Results.read(folder), RunFolder(folder.parent.parent).model
    present = results and (model / WEIGHTS).exists() and results.weights == weights_digest(model)
    return results if present else None


def _scores(
    model: TrainedModel, direction: Direction, hypotheses: list[str], via: str | None
) -> DirectionScores:
    raw, language = model.vocabulary.lossless, direction.target
    # WordPiece loses case and accents, so references are put in the same form, as in the paper.
    references = [each if raw else [*map(normalise, each)] for each in direction.all_references]
    standard = standard_scores(hypotheses, *references, language=language)
    zero_shot = model.is_zero_shot(direction.source, direction.target)
    return DirectionScores(
        direction.name,
        zero_shot,
        direction_bleu(hypotheses, direction),
        standard.sacrebleu,
        standard.ter,
        standard.chrf,
        on_target(hypotheses, direction.target, model.vocabulary, model.token_counts),
        f"{standard.signature} refs:{'raw' if raw else 'normalised'}",
        length_ratio(hypotheses, direction.references, language),
        repetition_rate(hypotheses, language),
        zero_shot and model.method.zero_resource and not via,
        via,
    )


def _sample(seed: int, direction: Direction, hypotheses: list[str]) -> Sample:
    """Drawn at random, whatever its score."""
    row = derive_key(seed, "sample", direction.name) % len(hypotheses)
    source, reference, prediction = (
        direction.sources[row],
        direction.references[row],
        hypotheses[row],
    )
    bleu = sentence_bleu(prediction, reference, direction.target)
    return Sample(direction.name, row + 1, source, reference, prediction, bleu)
