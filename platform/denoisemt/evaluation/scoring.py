"""The one place that scores a translator, for validation, for tests and for `evaluate`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from statistics import fmean
from typing import Any

from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.heldout import Direction
from denoisemt.data.normalisation import normalise
from denoisemt.evaluation import metrics
from denoisemt.evaluation.language import on_target
from denoisemt.evaluation.results import DirectionScores, Results, Sample
from denoisemt.evaluation.round_trip import score_round_trip
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder, TrainedModel

TextTranslator = Callable[[Sequence[str], str, str], list[str]]  # lines, source, target
# It returns `work(items)`, and may spread the items over workers to get there.
Distribute = Callable[[Callable[[Sequence[Any]], list[Any]], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Scorer:
    trained: TrainedModel
    distribute: Distribute = lambda work, items: work(items)
    via: str | None = None

    def translate(self, lines: Sequence[str], source: str, target: str) -> list[str]:
        return self.distribute(
            lambda part: translate_lines(self.trained, part, source, target, self.via), lines
        )

    def validate(
        self,
        directions: Sequence[Direction],
        monolingual: Mapping[str, Sequence[str]],
        translate: TextTranslator | None = None,
    ) -> dict[str, float]:
        """Return the `valid/*` metrics of the model, or of `translate` in its place."""
        translate = translate or self.translate
        found, trained = {}, []
        for each in directions:
            bleu = direction_bleu(translate(each.sources, each.source, each.target), each)
            found[f"valid/{each.name}/bleu"] = bleu
            # Choosing a model on a zero-shot direction would make use of its pairs.
            if not self.trained.is_zero_shot(each.source, each.target):
                trained.append(bleu)
        if trained:
            found["valid/bleu"] = fmean(trained)

        trips = {}
        for source, target in permutations(monolingual, 2):
            there = translate(monolingual[source], source, target)
            back = translate(there, target, source)
            trips[f"{source}-{target}"] = score_round_trip(monolingual[source], there, back, source)
        for column, name in enumerate(("round_trip", "copy_rate") if trips else ()):
            found |= {f"valid/{way}/{name}": each[column] for way, each in trips.items()}
            found[f"valid/{name}"] = fmean(each[column] for each in trips.values())
        return found

    def test(
        self, directions: Sequence[Direction], weights_digest: str | None, output: Location | None
    ) -> Results:
        """Score every line, and write the translations and their scores in `output`, if given."""
        pairs = [
            (each, self.translate(each.sources, each.source, each.target)) for each in directions
        ]
        scores = self.distribute(lambda part: [self._scores(*each) for each in part], pairs)
        results = Results(str(weights_digest), scores, [self._sample(*each) for each in pairs])
        if output:
            for direction, hypotheses in pairs:
                text = "".join(f"{line}\n" for line in hypotheses)
                write_text(translations_file(output, direction.name), text)
            results.save(output)
        return results

    def _scores(self, direction: Direction, hypotheses: list[str]) -> DirectionScores:
        trained, language = self.trained, direction.target
        raw = trained.vocabulary.lossless
        # WordPiece loses case and accents, so references are normalised likewise, as in the paper.
        references = [each if raw else [*map(normalise, each)] for each in direction.all_references]
        standard = metrics.standard_scores(hypotheses, *references, language=language)
        zero_shot = trained.is_zero_shot(direction.source, direction.target)
        return DirectionScores(
            direction.name,
            zero_shot,
            direction_bleu(hypotheses, direction),
            standard.sacrebleu,
            standard.ter,
            standard.chrf,
            on_target(hypotheses, language, trained.vocabulary, trained.model.token_counts),
            f"{standard.signature} refs:{'raw' if raw else 'normalised'}",
            metrics.length_ratio(hypotheses, direction.references, language),
            metrics.repetition_rate(hypotheses, language),
            zero_shot and bool(trained.config.method.get("zero_resource")) and not self.via,
            self.via,
        )

    def _sample(self, direction: Direction, hypotheses: list[str]) -> Sample:
        """Return a line that is drawn at random, whatever its score."""
        row = derive_key(self.trained.seed, "sample", direction.name) % len(hypotheses)
        reference, prediction = direction.references[row], hypotheses[row]
        bleu = metrics.sentence_bleu(prediction, reference, direction.target)
        return Sample(direction.name, row + 1, direction.sources[row], reference, prediction, bleu)


def direction_bleu(hypotheses: Sequence[str], direction: Direction) -> float:
    references = direction.all_references
    return metrics.normalised_bleu(hypotheses, *references, language=direction.target)


def translations_file(output: Location, direction: str) -> Location:
    return output / f"{direction}.txt"


def current_results(output: Location) -> Results | None:
    """Return the scores in one of a run's evaluation folders, unless the model has changed."""
    results, model = Results.read(output), ModelFolder(RunFolder(output.parent.parent).model)
    return results if results and results.weights == model.weights_digest() else None
