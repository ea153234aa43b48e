"""Translating held-out text, with the lines shared out among the workers."""

from collections.abc import Sequence
from itertools import permutations
from statistics import fmean

from denoisemt.data.heldout import Direction
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.evaluation.metrics import normalised_bleu
from denoisemt.evaluation.round_trip import score_round_trip
from denoisemt.models.base import TextTranslator
from denoisemt.training.peers import Peers
from denoisemt.training.settings import TrainSettings
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import TrainedModel


def shared_translator(model: TrainedModel, peers: Peers, via: str | None = None) -> TextTranslator:
    def translate(lines: Sequence[str], source: str, target: str) -> list[str]:
        return peers.share_out(
            lambda part: translate_lines(model, part, source, target, via), lines
        )

    return translate


def direction_bleu(hypotheses: Sequence[str], direction: Direction) -> float:
    return normalised_bleu(hypotheses, *direction.all_references, language=direction.target)


class Validation:
    def __init__(
        self, corpus: PreparedCorpus, model: TrainedModel, settings: TrainSettings
    ) -> None:
        self.settings = settings
        self.directions, self.monolingual = corpus.directions("valid"), corpus.round_trip_lines()
        self.is_zero_shot = model.is_zero_shot

    def measure(self, translate: TextTranslator) -> dict[str, float]:
        return self._against_references(translate) | self._round_trip(translate)

    def criterion(self, metrics: dict[str, float]) -> float | None:
        """What a model is chosen on. A run that learns without pairs is not chosen on any."""
        return metrics.get("valid/round_trip" if self.monolingual else "valid/bleu")

    def copies(self, metrics: dict[str, float]) -> bool:
        rates = (value for name, value in metrics.items() if name.endswith("/copy_rate"))
        return any(rate > self.settings.max_copy_rate for rate in rates)

    def _against_references(self, translate: TextTranslator) -> dict[str, float]:
        """Zero-shot directions stay out of the mean: choosing on them would use their pairs."""
        metrics, trained, lines = {}, [], self.settings.validation_lines
        for direction in (each.first(lines) for each in self.directions):
            hypotheses = translate(direction.sources, direction.source, direction.target)
            bleu = direction_bleu(hypotheses, direction)
            metrics[f"valid/{direction.name}/bleu"] = bleu
            if not self.is_zero_shot(direction.source, direction.target):
                trained.append(bleu)
        return metrics | ({"valid/bleu": fmean(trained)} if trained else {})

    def _round_trip(self, translate: TextTranslator) -> dict[str, float]:
        scores = {}
        for source, target in permutations(self.monolingual, 2):
            lines = self.monolingual[source][: self.settings.validation_lines]
            there = translate(lines, source, target)
            back = translate(there, target, source)
            scores[f"{source}-{target}"] = score_round_trip(lines, there, back, source)
        metrics: dict[str, float] = {}
        for column, name in enumerate(("round_trip", "copy_rate") if scores else ()):
            metrics |= {f"valid/{way}/{name}": each[column] for way, each in scores.items()}
            metrics[f"valid/{name}"] = fmean(each[column] for each in scores.values())
        return metrics
