"""The one place that scores a translator, for validation, for tests and for `evaluate`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, permutations
from random import Random
from statistics import fmean
from typing import Any

from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.heldout import Direction
from denoisemt.data.normalisation import normalise
from denoisemt.evaluation import metrics
from denoisemt.evaluation.language import LanguageIdentifier
from denoisemt.evaluation.loss import batch_losses, held_out_batches
from denoisemt.evaluation.results import DirectionScores, Results, Sample
from denoisemt.evaluation.round_trip import CrossEntropy, fluency, score_round_trip
from denoisemt.evaluation.significance import Output
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder, TrainedModel

SAMPLES = 10  # for each direction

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
        cross_entropy: CrossEntropy | None = None,
    ) -> dict[str, float]:
        """Return the `valid/*` metrics of the model, or of `translate` in its place."""
        found, trained = {}, defaultdict(list)
        for each in directions:
            hypotheses = (translate or self.translate)(each.sources, each.source, each.target)
            references = self._references(each)
            scores = {
                "bleu": direction_bleu(hypotheses, each),
                "chrf": metrics.chrf(hypotheses, references),
                "chrfpp": metrics.chrf(hypotheses, references, word_order=2),
            }
            if not translate and (batches := held_out_batches(self.trained, each)):
                sums = self.distribute(partial(batch_losses, self.trained), batches)
                scores["loss"] = sum(loss for loss, _ in sums) / sum(tokens for _, tokens in sums)
            for name, score in scores.items():
                found[f"valid/{each.name}/{name}"] = score
                # Choosing a model on a zero-shot direction would make use of its pairs.
                if not self.trained.is_zero_shot(each.source, each.target):
                    trained[name].append(score)
        found |= {f"valid/{name}": fmean(scores) for name, scores in trained.items()}
        if "loss" in trained:  # for a sweep, which maximises its metric
            found["valid/negative_loss"] = -found["valid/loss"]

        translate = translate or self.translate
        trips = defaultdict(list)
        for source, target in permutations(monolingual, 2):
            there = translate(monolingual[source], source, target)
            back = translate(there, target, source)
            lines = monolingual[source]
            trip = score_round_trip(lines, there, back, source)
            own = {"round_trip": trip.bleu, "copy_rate": trip.copy_rate}
            if cross_entropy:
                own["fluency"] = fluency(there, monolingual[target], target, cross_entropy)
                own["fluent_round_trip"] = trip.bleu * own["fluency"] ** 0.5
            for name, score in own.items():
                found[f"valid/{source}-{target}/{name}"] = score
                trips[name].append(score)
        found |= {f"valid/{name}": fmean(scores) for name, scores in trips.items()}
        return found

    def test(
        self, directions: Sequence[Direction], weights_digest: str | None, output: Location | None
    ) -> Results:
        """Score every line, and write the translations and their scores in `output`, if given."""
        pairs = [
            (each, self.translate(each.sources, each.source, each.target)) for each in directions
        ]
        score = partial(self._scores, LanguageIdentifier(directions))
        scores = self.distribute(lambda part: [score(*each) for each in part], pairs)
        samples = [sample for each in pairs for sample in self._samples(*each)]
        texts = {each.name: each.digest() for each in directions}
        results = Results(str(weights_digest), scores, samples, texts)
        if output:
            for direction, hypotheses in pairs:
                text = "".join(f"{line}\n" for line in hypotheses)
                write_text(translations_file(output, direction.name), text)
            results.save(output)
        return results

    def _references(self, direction: Direction) -> list[list[str]]:
        """WordPiece loses case and accents, so its references are normalised, as in the paper."""
        raw = self.trained.vocabulary.lossless
        return [each if raw else [*map(normalise, each)] for each in direction.all_references]

    def _scores(
        self, identifier: LanguageIdentifier, direction: Direction, hypotheses: list[str]
    ) -> DirectionScores:
        trained, language = self.trained, metrics.scored_as(direction.target, direction.references)
        raw, tokenize = trained.vocabulary.lossless, "none" if direction.tokenized else None
        score = partial(metrics.standard_scores, hypotheses, language=language, tokenize=tokenize)
        references = self._references(direction)
        standard = score(*references)
        uncased = score(*direction.all_references, uncased=True)
        zero_shot = trained.is_zero_shot(direction.source, direction.target)
        return DirectionScores(
            direction.name,
            zero_shot,
            direction_bleu(hypotheses, direction),
            standard.sacrebleu,
            standard.ter,
            standard.chrf,
            identifier.on_target([*compress(hypotheses, direction.sources)], direction.target),
            f"{standard.signature} refs:{'raw' if raw else 'normalised'}",
            metrics.length_ratio(hypotheses, direction.references, language),
            metrics.repetition_rate(hypotheses, language),
            zero_shot and bool(trained.config.method.get("zero_resource")) and not self.via,
            self.via,
            standard.chrfpp,
            uncased.sacrebleu,
            uncased.ter,
            uncased.chrf,
        )

    def _samples(self, direction: Direction, hypotheses: list[str]) -> Iterator[Sample]:
        """Yield lines that are drawn at random, whatever their scores."""
        random = Random(derive_key(self.trained.seed, "sample", direction.name))
        rows = [row for row, source in enumerate(direction.sources) if source]
        for row in random.sample(rows, min(SAMPLES, len(rows))):
            source, reference = direction.sources[row], direction.references[row]
            bleu = metrics.sentence_bleu(hypotheses[row], reference, direction.target)
            yield Sample(direction.name, row + 1, source, reference, hypotheses[row], bleu)


def direction_bleu(hypotheses: Sequence[str], direction: Direction) -> float:
    references = direction.all_references
    return metrics.normalised_bleu(hypotheses, *references, language=direction.target)


def translations_file(output: Location, direction: str) -> Location:
    return output / f"{direction}.txt"


def read_output(output: Location, scores: DirectionScores, direction: Direction) -> Output:
    """Return the stored translations of a direction, and the text that they were scored on."""
    text = translations_file(output, direction.name).read_bytes().decode(errors="replace")
    raw = "refs:raw" in scores.signature
    tokenize = "none" if "|tok:none|" in scores.signature else None
    lines, references = text.split("\n")[:-1], direction.all_references
    return Output(lines, references, raw, direction.target, tokenize, direction.sources)


def current_results(output: Location) -> Results | None:
    """Return the scores in one of a run's evaluation folders, unless the model has changed."""
    results, model = Results.read(output), ModelFolder(RunFolder(output.parent.parent).model)
    return results if results and results.weights == model.weights_digest() else None
