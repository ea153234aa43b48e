"""Values for the axes that are drawn. A draw depends only on its number and on those before it."""

import math
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from denoisemt.base.randomness import derive_key
from denoisemt.base.settings.fields import flatten
from denoisemt.sweeps.settings import Changes
from denoisemt.sweeps.space import Space

RANDOM_DRAWS = 5  # before Optuna's model has a say
DIGITS = 3  # so that a table shows the very value that was used


class Drawer:
    def __init__(self, space: Space) -> None:
        self._space = space
        edges = [each.values for each in space.edges()]
        self._choices: dict[str, list[Any]] = {}
        self._distributions: dict[str, BaseDistribution] = {}
        for key, axis in space.settings.drawn.items():
            if not axis.bounds:
                # A value may be a list, which Optuna does not take; it draws the value's place.
                self._choices[key] = []
                for values in edges:
                    if values[key] not in self._choices[key]:
                        self._choices[key].append(values[key])
                self._distributions[key] = CategoricalDistribution(range(len(self._choices[key])))
            elif isinstance(edges[0][key], int):
                low, high = map(int, axis.bounds)
                self._distributions[key] = IntDistribution(low, high, log=not axis.uniform)
            else:
                self._distributions[key] = FloatDistribution(*axis.bounds, log=not axis.uniform)

    def draw(self, number: int, scored: Sequence[tuple[Changes, float | None]]) -> Changes:
        """The first is the job's own values, if the axes hold them. A failure's score is None."""
        flat = flatten(self._space.base.tree())
        own = {key: flat.get(key) for key in self._distributions}
        if not number and all(map(self._holds, own, own.values())):
            return own

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = derive_key(self._space.seeds[0], "draw", number) % 2**32
        guided = self._space.settings.search == "optuna"
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_DRAWS, seed=seed)
            if guided
            else optuna.samplers.RandomSampler(seed),
        )
        for values, score in scored if guided else ():
            params = {
                key: self._choices[key].index(value) if key in self._choices else value
                for key, value in values.items()
            }
            # Optuna passes over a trial that is told as failed, and would draw there again.
            value = -math.inf if score is None else score
            study.add_trial(
                optuna.trial.create_trial(
                    params=params, distributions=self._distributions, value=value
                )
            )
        params = study.ask(self._distributions).params
        return {key: self._value(key, params[key]) for key in self._distributions}

    def _holds(self, key: str, value: Any) -> bool:
        if bounds := self._space.settings.axes[key].bounds:
            return value is not None and bounds[0] <= value <= bounds[1]
        return value in self._choices[key]

    def _value(self, key: str, drawn: Any) -> Any:
        if key in self._choices:
            return self._choices[key][drawn]
        rounded = float(f"{drawn:.{DIGITS}g}")
        return rounded if isinstance(drawn, float) and self._holds(key, rounded) else drawn
