"""Choose the next trial. The choice follows from `sweep.json`, so a resumed sweep repeats it."""

import logging
import math
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from denoisemt.base.errors import InputError
from denoisemt.base.randomness import derive_key
from denoisemt.base.settings.fields import flatten
from denoisemt.sweeps.settings import Changes
from denoisemt.sweeps.space import Candidate, Space
from denoisemt.sweeps.trial_store import Trial, TrialStore

STARTUP_SAMPLES = 5  # random samples before Optuna's TPE model takes over
DIGITS = 3  # samples are rounded, so that a table shows the exact value that was used

log = logging.getLogger(__name__)


class TrialQueue:
    """The queue adds trials to the store. It checks and prepares at once all that it can know."""

    def __init__(self, space: Space, store: TrialStore) -> None:
        self._space, self._store, self._sampler = space, store, Sampler(space)
        self._adaptive = space.settings.search == "optuna"
        self.candidates: dict[str, Candidate] = {}
        for sample in store.draws if space.settings.sampled else [{}]:
            self._add(sample)
        while not self._adaptive and self._can_sample:
            self._sample()

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial in self._store.trials if trial.candidate in self.candidates]

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self._can_sample)

    def next(self) -> Trial | None:
        while not self._waiting and self._can_sample:
            self._sample()
        # Go seed by seed, so that a sweep that is cut short has tried every candidate.
        return min(self._waiting, key=lambda each: self._space.seeds.index(each.seed), default=None)

    @property
    def _waiting(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "waiting"]

    @property
    def _can_sample(self) -> bool:
        settings = self._space.settings
        return bool(settings.sampled) and len(self._store.draws) < settings.samples

    def _sample(self) -> None:
        results = []
        for sample in self._store.draws if self._adaptive else ():
            trials = [trial for trial in self._store.trials if trial.values == sample]
            scores = [t.score for t in trials if t.score is not None and t.status != "failed"]
            if all(trial.ended for trial in trials):
                # Optuna ignores a failed trial and would sample there again, so it scores -inf.
                complete = trials and len(scores) == len(trials)
                results.append((sample, fmean(scores) if complete else -math.inf))
        self._store.draws.append(self._sampler.sample(len(self._store.draws), results))
        self._add(self._store.draws[-1])

    def _add(self, sample: Changes) -> None:
        try:
            candidates = self._space.candidates(sample)
            for candidate in candidates:
                self._space.corpus(candidate.job)
        except InputError as error:
            if not self._adaptive:
                raise
            log.warning("Skipping a sample that is not a valid job: %s", error)
            return
        for each in candidates:
            self.candidates[each.label] = each
            decodings = {k: v.folder(each.job.folder).name for k, v in each.subsets.items()}
            for seed in self._space.seeds:
                self._store.trial(each.label, each.variant, each.values, seed).decodings = decodings


class Sampler:
    """A sample of the random axes depends only on its number and on the earlier results."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._choices: dict[str, list[Any]] = {}
        self._distributions: dict[str, Any] = {}
        for key, axis in space.settings.sampled.items():
            values = [each.values[key] for each in space.listed]
            if not axis.bounds:
                # Optuna cannot choose among lists, so it chooses a value's index.
                self._choices[key] = [v for n, v in enumerate(values) if v not in values[:n]]
                self._distributions[key] = CategoricalDistribution(range(len(self._choices[key])))
            elif isinstance(values[0], int):
                low, high = map(int, axis.bounds)
                self._distributions[key] = IntDistribution(low, high, log=not axis.uniform)
            else:
                self._distributions[key] = FloatDistribution(*axis.bounds, log=not axis.uniform)

    def sample(self, number: int, results: list[tuple[Changes, float]]) -> Changes:
        """Return a value for each random axis. The first are the base job's, if they are on it."""
        flat = flatten(self._space.base.tree())
        own = {key: flat.get(key) for key in self._distributions}
        if not number and all(map(self._is_on_axis, own, own.values())):
            return own

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = derive_key(self._space.seeds[0], "draw", number) % 2**32
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=STARTUP_SAMPLES, seed=seed)
            if self._space.settings.search == "optuna"
            else optuna.samplers.RandomSampler(seed),
        )
        for values, score in results:
            indices = {key: choices.index(values[key]) for key, choices in self._choices.items()}
            study.add_trial(
                optuna.trial.create_trial(
                    params=values | indices, distributions=self._distributions, value=score
                )
            )
        params = study.ask(self._distributions).params
        return {key: self._value(key, params[key]) for key in self._distributions}

    def _is_on_axis(self, key: str, value: Any) -> bool:
        if bounds := self._space.settings.axes[key].bounds:
            return value is not None and bounds[0] <= value <= bounds[1]
        return value in self._choices[key]

    def _value(self, key: str, sampled: Any) -> Any:
        if key in self._choices:
            return self._choices[key][sampled]
        rounded = float(f"{sampled:.{DIGITS}g}")
        return rounded if isinstance(sampled, float) and self._is_on_axis(key, rounded) else sampled
