"""A model's training loss on held-out pairs."""

from collections.abc import Sequence

import torch

from denoisemt.base.randomness import derive_key
from denoisemt.data.batch import Batch, Example
from denoisemt.data.heldout import Direction
from denoisemt.translation.batches import BATCH_SIZE
from denoisemt.translation.model_folder import TrainedModel


def held_out_batches(trained: TrainedModel, direction: Direction) -> list[list[Example]]:
    """Encode the pairs. Each has a fixed key, so a diffusion model always sees the same noise."""
    vocabulary = trained.vocabulary
    source, target = map(vocabulary.language_index, (direction.source, direction.target))
    # A model may be unable to write a token that its language's training text lacks.
    seen = (trained.model.token_counts[target] > 0).tolist()
    sources = vocabulary.of_language(source).encode(direction.sources)
    references = vocabulary.of_language(target).encode(direction.references)
    targets = [[t for t in each if seen[t]] for each in references]
    examples = [
        Example(derive_key("loss", row), (source, target), *pair)
        for row, pair in enumerate(zip(sources, targets, strict=True))
        if all(pair)
    ]
    examples.sort(key=lambda each: len(each.target))
    return [examples[start : start + BATCH_SIZE] for start in range(0, len(examples), BATCH_SIZE)]


@torch.no_grad()
def batch_losses(
    trained: TrainedModel, batches: Sequence[Sequence[Example]]
) -> list[tuple[float, float]]:
    """Return each batch's summed loss, and its number of tokens."""
    model, sums = trained.model, []
    for examples in batches:
        batch = Batch.collate(examples, trained.device).truncate(model.settings.max_length)
        loss = model.loss(batch, model.encode(batch))
        sums.append((loss.total.sum().item(), loss.tokens.item()))
    return sums
