"""The requests that the command sends to the driver."""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from denoisemt.training.settings import Plan

Curve = list[tuple[int, float]]  # the sweep's metric at each validation, by step


@dataclass(frozen=True)
class Halving:
    """The settings of ASHA, which stops the worse trials early."""

    grace_steps: int
    reduction_factor: float
    most_steps: int
    past: list[Curve]  # from earlier launches of the sweep


@dataclass(frozen=True)
class Tuning:
    """A request to start Ray Tune. The trials follow, one `TrialRequest` each."""

    metric: str
    halving: Halving | None


class TrialRequest:
    """A request to train one run, alone or in a sweep. `past` is the curve of a resumed trial."""

    def __init__(self, plan: "Plan", workers: int, past: Curve) -> None:
        self.name, self.workers, self.past = plan.folder.name, workers, past
        self._plan = pickle.dumps(plan)

    @property
    def plan(self) -> "Plan":
        """Unpickle the plan. Only workers do this, because it imports the models."""
        plan: Plan = pickle.loads(self._plan)
        return plan

    def __repr__(self) -> str:
        return self.name  # Ray prints this, and the plan may hold credentials
