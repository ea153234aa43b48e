"""Making a network fast at translating, at the price that it can no longer be trained."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from denoisemt.models.layers.transformer import FeedForward

# MKL, which torch uses for float32, leaves AVX-512 unused on AMD's processors. oneDNN does not.
ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# A call to oneDNN costs more than it gains on fewer multiplications, or on a GELU of fewer values.
LEAST_PRODUCT, LEAST_GELU = 2**22, 2**15


class FrozenWeight:
    """A linear layer's weight, in the layouts by which it is multiplied fastest."""

    def __init__(self, weight: Tensor) -> None:
        self.by_columns = weight.T.clone(memory_format=torch.contiguous_format).T
        self.least = math.inf  # the smallest input for oneDNN, which is no faster on a single row
        if ONEDNN and weight.is_cpu:
            self.least = max(LEAST_PRODUCT / len(weight), 2 * weight.shape[1])
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous())

    def __reduce__(self) -> tuple[Any, ...]:  # A packed tensor cannot be pickled.
        return FrozenWeight, (self.by_columns,)

    def __call__(self, inputs: Tensor, bias: Tensor | None, *, gelu: bool = False) -> Tensor:
        if inputs.numel() < self.least:
            outputs = functional.linear(inputs, self.by_columns, bias)
            if gelu and outputs.numel() < LEAST_GELU:  # Only a contiguous tensor goes to oneDNN.
                return functional.gelu(outputs.mT).mT
            return functional.gelu(outputs) if gelu else outputs
        # oneDNN compiles a kernel for each shape, so the rows are padded to four sizes an octave.
        rows = inputs.numel() // inputs.shape[-1]
        padding = -rows % (1 << max(0, rows.bit_length() - 3))
        given = functional.pad(inputs.flatten(0, -2), (0, 0, 0, padding)) if padding else inputs
        then = ("gelu", (), "none") if gelu else ("none", (), "")
        padded: Tensor = torch.ops.mkldnn._linear_pointwise.default(
            given, self._packed, bias, *then
        )
        return padded[:rows].view(*inputs.shape[:-1], -1) if padding else padded


# With a few rows, `nn.Module`'s check for hooks costs as much as these layers' arithmetic.
class _Linear(nn.Linear):
    frozen: FrozenWeight

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.frozen(inputs, self.bias)


class _LayerNorm(nn.LayerNorm):
    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.layer_norm(inputs, self.normalized_shape, self.weight, self.bias, self.eps)


class _FeedForward(FeedForward):
    def __call__(self, inputs: Tensor) -> Tensor:
        layers: Any = self
        norm, first, _, second = layers
        outputs: Tensor = second(first.frozen(norm(inputs), first.bias, gelu=True))
        return outputs


_FROZEN = {nn.Linear: _Linear, nn.LayerNorm: _LayerNorm, FeedForward: _FeedForward}


@torch.inference_mode()
def freeze(network: nn.Module) -> None:
    """Replace the weights with inference tensors, which torch neither tracks nor lets change."""
    for module in network.modules():
        weights = {name: each.clone() for name, each in module.named_parameters(recurse=False)}
        module.__class__ = _FROZEN.get(type(module), type(module))
        if isinstance(module, _Linear):
            module.frozen = FrozenWeight(weights["weight"])
            weights["weight"] = module.frozen.by_columns
        for name, weight in weights.items():
            setattr(module, name, nn.Parameter(weight, requires_grad=False))
        # As plain attributes, these are found without the slow `nn.Module.__getattr__`.
        vars(module).update([*module.named_children(), *module.named_parameters(recurse=False)])
