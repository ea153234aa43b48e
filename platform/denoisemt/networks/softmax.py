"""The output layer and its cross-entropy as one step, which is most of a small model's cost."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def linear_cross_entropy(
    outputs: Tensor,  # [tokens, width]
    table: Tensor,  # [vocabulary, width]
    bias: Tensor,
    wanted: Tensor,  # [tokens]
    smoothing: float,
) -> Tensor:
    """[tokens]. It makes no gradient of the logits' size, and smoothing takes no pass over them."""
    logit = (outputs * functional.embedding(wanted, table)).sum(1) + bias[wanted]
    mean = (outputs * table.mean(0)).sum(1) + bias.mean()
    normaliser: Tensor = _LogSumExp.apply(outputs, table, bias)  # type: ignore[no-untyped-call]
    return normaliser - logit.lerp(mean, smoothing)


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, table: Tensor, bias: Tensor) -> Tensor:
        logits = functional.linear(outputs, table, bias)
        chances = logits.softmax(1, torch.float32)
        context.save_for_backward(outputs, table, chances.to(logits.dtype))
        return logits.amax(1) - chances.amax(1).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, table, chances = context.saved_tensors
        kind = chances.dtype
        return (
            gradient[:, None] * (chances @ table.to(kind)),
            chances.T @ (gradient[:, None] * outputs).to(kind),
            gradient.to(kind) @ chances,
        )
