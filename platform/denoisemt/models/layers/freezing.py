"""Making a transformer fast on single sentences, at the price that it can no longer be trained."""

import torch
from torch import nn

from denoisemt.models.layers.encoder_decoder import EncoderDecoder, by_columns


# With a few rows, `nn.Module`'s check for hooks costs as much as these layers' arithmetic.
class _Linear(nn.Linear):
    __call__ = nn.Linear.forward


class _LayerNorm(nn.LayerNorm):
    __call__ = nn.LayerNorm.forward


@torch.inference_mode()
def freeze(network: EncoderDecoder) -> None:
    """Replace the weights with inference tensors, which torch neither tracks nor lets change."""
    for module in network.modules():
        kind = type(module)
        for name, weight in [*module.named_parameters(recurse=False)]:
            copy = by_columns(weight) if kind is nn.Linear and name == "weight" else weight.clone()
            setattr(module, name, nn.Parameter(copy, requires_grad=False))
        module.__class__ = {nn.Linear: _Linear, nn.LayerNorm: _LayerNorm}.get(kind, kind)
        # As plain attributes, these are found without the slow `nn.Module.__getattr__`.
        vars(module).update([*module.named_children(), *module.named_parameters(recurse=False)])
