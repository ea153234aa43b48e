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
    # Pad to few distinct shapes, because a CPU compiles a bfloat16 kernel for each new one.
    compiles = outputs.is_cpu and torch.is_autocast_enabled("cpu")
    rows = functional.pad(outputs, (0, 0, 0, -len(outputs) % ROW_MULTIPLE if compiles else 0))
    return log_normaliser(rows, weight, bias)[: len(outputs)] - logit.lerp(mean, smoothing)


def log_normaliser(
    states: Tensor, weight: Tensor, bias: Tensor, shifts: Tensor | None = None
) -> Tensor:
    """Return the logsumexp of the logits of [..., width] states. `shifts` is added to those."""
    normaliser: Tensor = _LogSumExp.apply(states, weight, bias, shifts)  # type: ignore[no-untyped-call]
    return normaliser


class _LogSumExp(torch.autograd.Function):
    """It keeps one tensor of the logits' size, where autograd would write several."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, bias: Tensor, shifts: Any) -> Tensor:
        logits = functional.linear(states, weight, bias)
        if shifts is not None:
            logits += shifts.to(logits.dtype)
        probabilities = logits.softmax(-1).to(logits.dtype)
        context.save_for_backward(states.flatten(0, -2), weight, probabilities.flatten(0, -2))
        dtype = torch.promote_types(logits.dtype, torch.float32)
        return logits.amax(-1) - probabilities.amax(-1).to(dtype).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        states, weight, probabilities = context.saved_tensors
        column, dtype = gradient.flatten()[:, None].to(states.dtype), probabilities.dtype
        return (
            (column * (probabilities @ weight.to(dtype))).view(*gradient.shape, states.shape[1]),
            probabilities.T @ (column * states).to(dtype),
            column[:, 0].to(dtype) @ probabilities,
            None,
        )


def argmax(logits: Tensor) -> Tensor:
    """Return the largest logit's index along the last axis. On a CPU NumPy is far faster at it."""
    if not logits.is_cpu:
        return logits.argmax(-1)
    return torch.from_numpy(logits.detach().float().numpy().argmax(-1))
