"""AdamW, and Muon (Jordan et al. 2024) for the hidden layers' matrices."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from denoisemt.training.peers import Peers
from denoisemt.training.settings import TrainSettings
from denoisemt.training.update import uses_bfloat16

# Each row is one Newton-Schulz step, x -> ax + bx³ + cx⁵ on the singular values.
POLYNOMIALS = ((3.4445, -4.7750, 2.0315),) * 4
MOMENTUM = 0.9


def make_optimizer(
    module: nn.Module, settings: TrainSettings, peers: Peers, undecayed: Sequence[nn.Parameter] = ()
) -> torch.optim.Optimizer:
    """`undecayed` are further parameters for AdamW, which the module does not hold."""
    layers = (each for each in module.modules() if isinstance(each, nn.Linear | nn.LSTM))
    hidden = {p for layer in layers for p in layer.parameters() if p.dim() == 2}
    hidden = hidden if settings.optimizer == "muon" else set()
    rest = [p for p in module.parameters() if p not in hidden]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in rest if p.dim() > 1], "weight_decay": settings.weight_decay},
        {"params": [*(p for p in rest if p.dim() <= 1), *undecayed], "weight_decay": 0.0},
    ]
    adamw = {
        "lr": settings.learning_rate,
        "betas": (settings.beta1, settings.beta2),
        "fused": True,
    }
    if not hidden:
        return torch.optim.AdamW(groups, **adamw)  # type: ignore[arg-type]
    matrices = [p for p in module.parameters() if p in hidden]
    last = {"params": matrices, "weight_decay": settings.weight_decay, "lr": settings.muon_rate}
    dtype = torch.bfloat16 if uses_bfloat16(settings.precision, peers.device) else torch.float32
    return Muon([*groups, last], peers, dtype, **adamw)


class Muon(torch.optim.AdamW):
    """The last parameter group is updated by orthogonalised momentum, the others by AdamW.

    torch's Muon always uses bfloat16, which most CPUs emulate, and repeats it on every worker.
    """

    def __init__(
        self, groups: list[dict[str, Any]], peers: Peers, dtype: torch.dtype, **adamw: Any
    ) -> None:
        super().__init__(groups, **adamw)
        self.peers, self.dtype = peers, dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        group = self.param_groups.pop()
        try:
            super().step()
        finally:
            self.param_groups.append(group)

        by_shape = defaultdict(list)
        for matrix in (each for each in group["params"] if each.grad is not None):
            if not self.state[matrix]:  # AdamW's load_state_dict needs a `step` in every state.
                self.state[matrix].update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
            by_shape[matrix.shape].append(matrix)

        stacks = []
        for (rows, columns), matrices in by_shape.items():
            gradients = [each.grad for each in matrices]
            momenta = [self.state[each]["momentum"] for each in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            directions = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM))
            stacks.append(directions.mT.contiguous() if rows > columns else directions)
        found = self._orthogonalise_in_parallel(stacks)
        for ((rows, columns), matrices), stack in zip(by_shape.items(), found, strict=True):
            updates = (stack.mT if rows > columns else stack).float().contiguous().unbind()
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            # An update of this size has a root mean square of 0.2, as AdamW's tends to.
            size = group["lr"] * 0.2 * max(rows, columns) ** 0.5
            torch._foreach_sub_(matrices, updates, alpha=size)

    def _orthogonalise_in_parallel(self, stacks: list[Tensor]) -> list[Tensor]:
        """Each worker orthogonalises some of the matrices, and one all-reduce joins them."""
        if self.peers.size == 1 or not stacks:
            return [orthogonalise(each.to(self.dtype)) for each in stacks]
        sizes = [each.numel() for each in stacks]
        flat = stacks[0].new_zeros(sum(sizes), dtype=self.dtype)
        updates = [part.view_as(s) for part, s in zip(flat.split(sizes), stacks, strict=True)]
        first = self.peers.rank
        for directions, part in zip(stacks, updates, strict=True):
            own = slice(first, None, self.peers.size)
            part[own] = orthogonalise(directions[own].to(self.dtype))
            first = (first - len(directions)) % self.peers.size  # so that the parts stay even
        torch.distributed.all_reduce(flat)
        return updates


def orthogonalise(matrices: Tensor) -> Tensor:
    """Map each U S Vᵀ in [count, rows, columns] to about U Vᵀ. It needs rows ≤ columns."""
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    gram = matrices @ matrices.mT
    # The Gram matrix's norm bounds the largest singular value closely, which saves a step.
    bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    matrices, gram = matrices / bound.sqrt(), gram / bound
    wide = matrices.shape[2] > 2 * matrices.shape[1]
    product = None
    for number, (a, b, c) in enumerate(POLYNOMIALS, 1):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        # A wide matrix is multiplied only once, at the end, so the steps use small squares.
        if wide:
            product = factor if product is None else factor @ product
        else:
            matrices = factor @ matrices
        if number < len(POLYNOMIALS):
            gram = factor @ gram @ factor if wide else matrices @ matrices.mT
    return matrices if product is None else product @ matrices
