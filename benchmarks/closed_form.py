"""The paper's loss in closed form, against building both posteriors as Eq. 5 to 8 have it.

python benchmarks/closed_form.py ROOT [--data MULTI30K]
"""

import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from denoisemt.models.diffusion import model
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.objective import bound
from denoisemt.models.diffusion.settings import DiffusionSettings
from measuring import (
    arguments,
    as_a_worker,
    bare_trainer,
    places,
    ratios,
    seconds,
    show,
    side_by_side,
    spread,
)

JOB = "multi30k-diffusion-paper"
POSITIONS = 64 * 32  # of that job's batch

Loss = Callable[..., Tensor]


def dense(
    noise: Noise, logits: Tensor, clean: Tensor, noisy: Tensor, t: Tensor, _: float
) -> Tensor:
    logits, later, prior = logits.float(), t.clamp(min=2)[:, None], noise.prior.float()
    kept = noise.alpha_bar[later - 1].float()
    alpha = noise.alpha_bar[later].float() / kept
    from_noisy = alpha * _one_hot(noisy, logits) + (1 - alpha) * prior[noisy, None]

    def posterior(start: Tensor) -> Tensor:
        joint = from_noisy * (kept * start + (1 - kept) * prior)
        return joint / joint.sum(1, keepdim=True)

    predicted = logits.softmax(1)
    true, model = posterior(_one_hot(clean, logits)), posterior(predicted)
    divergence = (true * (true / model).log()).sum(1)
    first = -predicted.gather(1, clean[:, None])[:, 0].log()
    return noise.timesteps * torch.where(t == 1, first, divergence)


def _one_hot(tokens: Tensor, like: Tensor) -> Tensor:
    return torch.zeros_like(like).scatter_(1, tokens[:, None], 1.0)


def alone(loss: Loss, size: int) -> Callable[[], Tensor]:
    """Forward and backward, from the logits on."""
    torch.manual_seed(0)
    noise = Noise(DiffusionSettings(schedule="cosine"), None, torch.ones(1, size))
    logits = torch.randn(POSITIONS, size, requires_grad=True)
    clean, noisy = torch.randint(size, (2, POSITIONS))
    t = torch.randint(1, 1001, (POSITIONS,))

    def run() -> Tensor:
        total = loss(noise, logits, clean, noisy, t, 0.0).sum()
        torch.autograd.grad(total, logits)
        return total.detach()

    return run


def peak_megabytes(loss: Loss, settings: dict[str, Any]) -> float:
    """Of a whole process that trains. Call it in a new one."""
    torch.set_num_threads(1)
    with patch.object(model, "bound", loss):
        bare_trainer(JOB, settings | {"tokenizer.vocab_size": 8192}).step()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    as_a_worker(MALLOC_MMAP_MAX_="0")  # else the dense form would mostly wait for pages
    settings = places(arguments(__doc__).parse_args())
    # First, as a child's peak starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        _, *peaks = pool.map(peak_megabytes, (bound, dense, bound), [settings] * 3)
    torch.set_num_threads(1)
    losses = [alone(each, 4096) for each in (dense, bound)]
    torch.testing.assert_close(*(each() for each in losses), rtol=1e-3, atol=0)
    trainer = bare_trainer(JOB, settings)

    def step(loss: Loss) -> float:
        with patch.object(model, "bound", loss):
            return seconds(trainer.step, 3)

    timings = {
        "The loss, K = 4,096": side_by_side(*(partial(seconds, each, 3) for each in losses)),
        f"A step of {JOB}": side_by_side(partial(step, dense), partial(step, bound)),
    }
    rows = [
        (name, *(f"{1000 * min(each):.0f} ms" for each in pair), spread(ratios(*pair)))
        for name, pair in timings.items()
    ]
    rows += [
        ("Peak memory, K = 8,192", *(f"{p:,.0f} MB" for p in peaks), f"{peaks[0] / peaks[1]:.2f}")
    ]
    columns = "", "Dense", "Closed form", "Ratio"
    show("The paper's recipe", [dict(zip(columns, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
