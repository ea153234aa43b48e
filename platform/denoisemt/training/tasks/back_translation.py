"""Pairs whose source is a model's translation, and whose target is real text."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from denoisemt.data.batch import Batch


def back_translate(batch: Batch, via: Tensor, translate: Callable[[Batch], Tensor]) -> Batch:
    """Translate each source into the language whose tag `via` gives, and turn the pair round."""
    own = batch.tags[:, 0]
    with torch.no_grad():
        translations = translate(replace(batch, tags=torch.stack([own, via], dim=1)))
    return Batch(batch.draws, torch.stack([via, own], dim=1), translations, batch.source)
