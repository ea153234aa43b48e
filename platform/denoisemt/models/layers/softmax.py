"""The output layer and its cross-entropy as one step, which is most of a small model's cost."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ROWS = 32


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
    rows = functional.pad(outputs, (0, 0, 0, _spare_rows(outputs)))
    normaliser: Tensor = _LogSumExp.apply(rows, table, bias)  # type: ignore[no-untyped-call]
    return normaliser[: len(outputs)] - logit.lerp(mean, smoothing)


def _spare_rows(outputs: Tensor) -> int:
    """In bfloat16 a CPU compiles a kernel for each new shape, so the shapes are made few."""
    return -len(outputs) % ROWS if outputs.is_cpu and torch.is_autocast_enabled("cpu") else 0


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, table: Tensor, bias: Tensor) -> Tensor:
        logits = functional.linear(outputs, table, bias)
        chances = logits.softmax(1).to(logits.dtype)
        context.save_for_backward(outputs, table, chances)
        kind = torch.promote_types(logits.dtype, torch.float32)
        return logits.amax(1) - chances.amax(1).to(kind).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, table, chances = context.saved_tensors
        kind = chances.dtype
        return (
            gradient[:, None] * (chances @ table.to(kind)),
            chances.T @ (gradient[:, None] * outputs).to(kind),
            gradient.to(kind) @ chances,
        )
