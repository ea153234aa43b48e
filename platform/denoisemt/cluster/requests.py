"""What the driver of a sweep is told."""

from dataclasses import dataclass

from denoisemt.training.settings import Plan

Curve = list[tuple[int, float]]  # the sweep's metric at each validation, by step


@dataclass(frozen=True)
class Halving:
    grace_steps: int
    reduction_factor: float
    most_steps: int
    past: list[Curve]  # of trials that ended in earlier launches


@dataclass(frozen=True)
class Tuning:
    metric: str
    halving: Halving | None


@dataclass(frozen=True)
class TrialRequest:
    plan: Plan
    workers: int
    past: Curve  # if it resumes
