"""Running a model on many sentences, in batches of similar length."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch

from denoisemt.base.randomness import derive_key
from denoisemt.data.batch import Batch, Example
from denoisemt.translation.model_folder import TrainedModel

BATCH_SIZE = 64
LINE_BATCH = 8  # With a batch size of 1, this many parts or readings of one line share a batch.
PIECE_SHARE = 0.75  # of the most that fits, as some pieces have longer translations than others

T = TypeVar("T")
Tokens = tuple[int, ...]
Pair = tuple[Tokens, Tokens]  # a source and its target, which is empty when translating


class Runner:
    """A model, set to translate from one language to another."""

    def __init__(self, trained: TrainedModel, leg: tuple[int, int], batch_size: int) -> None:
        self.trained, self.leg, self.batch_size = trained, leg, batch_size
        self.model, self.vocabulary = trained.model, trained.vocabulary
        self.source_vocabulary, self.target_vocabulary = map(self.vocabulary.of_language, leg)
        self.typography = trained.conventions.typography(leg[0])  # the source's
        self.max_length: int = trained.model.settings.max_length
        self.typical_ratio, self.largest_ratio = trained.model.lengths.ratios[leg].tolist()

    def room(self, source: Sequence[int]) -> int:
        """Return the most tokens in a piece of a source, so that its translation fits too."""
        if not self.model.lengths.is_fitted:  # Only the source is known to fit.
            return self.max_length
        fitting = self.max_length / max(1.0, self.typical_ratio)
        return len(source) if len(source) <= fitting else max(1, int(PIECE_SHARE * fitting))

    def run(self, work: Callable[[Batch], Sequence[T]], pairs: Iterable[Pair]) -> dict[Pair, T]:
        """Return the result of `work` for each distinct pair."""
        trained, results = self.trained, dict[Pair, T]()
        ordered = sorted(set(pairs), key=lambda pair: (len(pair[0]), len(pair[1]), pair))
        if not ordered:  # This is the usual case, as few sentences need scores or alignments.
            return results
        tags = tuple(self.vocabulary.tags[language] for language in self.leg)
        with (
            torch.inference_mode(),
            torch.autocast(trained.device.type, torch.bfloat16, trained.bfloat16),
        ):
            size = self.batch_size if self.batch_size > 1 else LINE_BATCH
            for group in (ordered[start : start + size] for start in range(0, len(ordered), size)):
                # The key comes from the content, so no result depends on its line number.
                examples = [
                    Example(derive_key(trained.seed, tags, source), self.leg, source, target)
                    for source, target in group
                ]
                outputs = work(Batch.collate(examples, trained.device))
                results.update(zip(group, outputs, strict=True))
        return results

    def log_probabilities(self, pairs: Iterable[Pair]) -> dict[Pair, list[float]]:
        """Return a log-probability for each token of each target, and one for its end."""
        found = self.run(lambda batch: self.model.log_probabilities(batch).tolist(), pairs)
        return {pair: row[: len(pair[1]) + 1] for pair, row in found.items()}
