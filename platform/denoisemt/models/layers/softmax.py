"""The output layer fused with its cross-entropy. Together they dominate a small model's cost."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ROW_MULTIPLE = 32


def linear_cross_entropy(
    outputs: Tensor,  # [tokens, width]
    weight: Tensor,  # [vocabulary, width]
    bias: Tensor,
    labels: Tensor,  # [tokens]
    smoothing: float,
) -> Tensor:
    """Return [tokens] losses, without ever building the [tokens, vocabulary] gradient."""
    logit = (outputs * functional.embedding(labels, weight)).sum(1) + bias[labels]
    mean = (outputs * weight.mean(0)).sum(1) + bias.mean()
    rows = functional.pad(outputs, (0, 0, 0, _padding_rows(outputs)))
    normaliser: Tensor = _LogSumExp.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return normaliser[: len(outputs)] - logit.lerp(mean, smoothing)


def _padding_rows(outputs: Tensor) -> int:
    """Pad to few distinct shapes, because a CPU compiles a bfloat16 kernel for each new one."""
    return (
        -len(outputs) % ROW_MULTIPLE if outputs.is_cpu and torch.is_autocast_enabled("cpu") else 0
    )


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        logits = functional.linear(outputs, weight, bias)
        probabilities = logits.softmax(1).to(logits.dtype)
        context.save_for_backward(outputs, weight, probabilities)
        dtype = torch.promote_types(logits.dtype, torch.float32)
        return logits.amax(1) - probabilities.amax(1).to(dtype).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, weight, probabilities = context.saved_tensors
        dtype = probabilities.dtype
        return (
            gradient[:, None] * (probabilities @ weight.to(dtype)),
            probabilities.T @ (gradient[:, None] * outputs).to(dtype),
            gradient.to(dtype) @ probabilities,
        )
