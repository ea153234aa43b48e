"""Drawing t for each training example."""

import torch
from torch import Tensor, nn

from denoisemt.base.randomness import Draws, categorical

WARM_UP_DRAWS = 10  # Sampling is uniform until every t has been drawn this often.
DECAY = 0.9  # per draw, of the running mean


class TimeSampler(nn.Module):
    """Draw t uniformly, or in proportion to its root mean squared loss (Hoogeboom et al.)."""

    squares: Tensor  # [T]; index 0 is t = 1
    counts: Tensor

    def __init__(self, timesteps: int, *, importance: bool) -> None:
        super().__init__()
        self.importance = importance
        self.register_buffer("squares", torch.zeros(timesteps, dtype=torch.float64))
        self.register_buffer("counts", torch.zeros(timesteps, dtype=torch.float64))

    def draw(self, draws: Draws) -> tuple[Tensor, Tensor]:
        """Return each example's t, and the weight that makes its loss unbiased for a uniform t."""
        roots = (self.squares / (1 - DECAY**self.counts)).sqrt()
        # The floor gives every t some probability, which bounds its weight.
        probabilities = torch.where(
            (self.counts >= WARM_UP_DRAWS).all(), roots + 0.01 * roots.mean() + 1e-12, 1.0
        )
        index = categorical(probabilities, draws.fork("time").uniform(1)[:, 0])
        return index + 1, probabilities.mean() / probabilities[index]

    def statistics(self, t: Tensor, losses: Tensor) -> dict[str, Tensor]:
        if not self.importance:
            return {}
        squares = losses.detach().double().square()
        zeros = torch.zeros_like(self.squares)
        return {
            "squares": zeros.index_add(0, t - 1, squares),
            "counts": zeros.index_add(0, t - 1, torch.ones_like(squares)),
        }

    def update(self, squares: Tensor, counts: Tensor) -> None:
        self.squares.lerp_(squares / counts.clamp(min=1), 1 - DECAY**counts)
        self.counts += counts
