"""One optimiser step, the same whatever the number of workers and of accumulated passes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from denoisemt.data.batch import Batch
from denoisemt.models.base import Loss
from denoisemt.training.method import Learner
from denoisemt.training.peers import Peers
from denoisemt.training.settings import TrainSettings


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision in ("float32", "bfloat16"):
        return precision == "bfloat16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return precision == "fastest" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass(frozen=True)
class StepResult:
    """The sums and metrics of one step, over all workers. They are still on the device."""

    tokens: Tensor
    curves: dict[str, Tensor]
    statistics: dict[str, Tensor]


class Updater:
    def __init__(self, learner: Learner, settings: TrainSettings, peers: Peers) -> None:
        self.learner, self.settings, self.peers = learner, settings, peers
        self.groups = learner.optimizer.param_groups
        self.peaks = [group["lr"] for group in self.groups]
        self.parameters = [parameter for group in self.groups for parameter in group["params"]]
        self.bfloat16 = uses_bfloat16(settings.precision, peers.device)
        self.module = learner.module
        if peers.size > 1:
            # Buffers stay equal without a broadcast: they change only by summed statistics.
            self.module = DistributedDataParallel(
                learner.module,
                forward_sync_buffers=False,
                gradient_as_bucket_view=True,
                find_unused_parameters=learner.has_unused_parameters,
            )

    def step(self, passes: Sequence[tuple[Batch, float]], factor: float) -> StepResult:
        """Take one step. A pass has weight 0 if it only makes this worker join the all-reduce."""
        self.learner.optimizer.zero_grad()
        sums = self.peers.sum(self._backward(passes))
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        tokens = sums["tokens", ""]
        tokens = tokens.where(tokens > 0, 1)  # No task may have had a use for this batch.
        curves = {name: total / tokens for (kind, name), total in sums.items() if kind == "curve"}

        # DDP averages over workers; the loss is a sum over their tokens.
        scale = self.peers.size / tokens
        curves["gradient_norm"] = norm = nn.utils.get_total_norm(gradients) * scale
        if self.settings.clip_norm:
            scale = scale * (self.settings.clip_norm / norm).clamp(max=1)
        torch._foreach_mul_(gradients, scale.float())

        for group, peak in zip(self.groups, self.peaks, strict=True):
            group["lr"] = peak * factor
        self.learner.step()
        curves["learning_rate"] = tokens.new_full((), self.groups[0]["lr"])
        statistics = {name: value for (kind, name), value in sums.items() if kind == "statistic"}
        return StepResult(tokens, curves, statistics)

    def _backward(self, passes: Sequence[tuple[Batch, float]]) -> dict[tuple[str, str], Tensor]:
        device = self.peers.device
        sums: dict[tuple[str, str], Tensor] = defaultdict(
            lambda: torch.zeros((), dtype=torch.float64, device=device)
        )
        for index, (batch, weight) in enumerate(passes, 1):
            module = self.module
            accumulating = isinstance(module, DistributedDataParallel) and index < len(passes)
            with module.no_sync() if accumulating else nullcontext():  # type: ignore[operator]
                with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
                    loss: Loss = module(batch)
                (loss.total * weight).backward()
            for kind, values in (
                ("tokens", {"": loss.tokens}),
                ("curve", {"loss": loss.total, **loss.terms}),
                ("statistic", loss.statistics),
            ):
                for name, value in values.items():
                    sums[kind, name] = sums[kind, name] + value.detach().double() * weight
        return sums
