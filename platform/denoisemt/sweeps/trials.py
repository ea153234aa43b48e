"""Which trial comes next. It follows from `sweep.json`, so a resumed sweep chooses the same."""

import logging
from collections import deque
from statistics import fmean

from denoisemt.base.errors import InputError
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.runs.active import describe
from denoisemt.runs.job import Job
from denoisemt.sweeps.draws import Drawer
from denoisemt.sweeps.settings import Changes
from denoisemt.sweeps.space import Candidate, Space
from denoisemt.sweeps.trial_store import Trial, TrialStore

log = logging.getLogger(__name__)


class Corpora:
    """Trials with the same data and tokenizer share one prepared corpus."""

    def __init__(self) -> None:
        self._prepared: dict[object, PreparedCorpus] = {}

    def of(self, job: Job) -> PreparedCorpus:
        key = job.data, job.tokenizer, job.method.name, job.train.init_from
        if key not in self._prepared:
            self._prepared[key] = job.prepare()
            if len(self._prepared) == 1:
                describe(job, self._prepared[key])
        return self._prepared[key]


class Agenda:
    """All that can be known ahead is checked, and its corpus prepared, when this is made."""

    def __init__(self, space: Space, trial_store: TrialStore, corpora: Corpora) -> None:
        self._space, self._trial_store, self._corpora = space, trial_store, corpora
        self._drawer = Drawer(space)
        self._guided = space.settings.search == "optuna"
        self.candidates: dict[str, Candidate] = {}
        self.waiting: deque[Trial] = deque()
        if not space.settings.drawn:
            self._enter({})
        for draw in trial_store.draws:
            self._enter(draw)
        while not self._guided and self.can_draw:
            self._draw()
        # If a grid is cut short, each candidate has had its first seed.
        self.waiting = deque(sorted(self.waiting, key=lambda each: space.seeds.index(each.seed)))

    @property
    def can_draw(self) -> bool:
        settings = self._space.settings
        return bool(settings.drawn) and len(self._trial_store.draws) < settings.samples

    def next(self) -> Trial | None:
        while not self.waiting and self.can_draw:
            self._draw()
        return self.waiting.popleft() if self.waiting else None

    def _draw(self) -> None:
        draws = self._trial_store.draws
        draws.append(self._drawer.draw(len(draws), self._scored() if self._guided else []))
        self._enter(draws[-1])

    def _scored(self) -> list[tuple[Changes, float | None]]:
        """A trial that was stopped early counts with its score so far."""
        scored: list[tuple[Changes, float | None]] = []
        for draw in self._trial_store.draws:
            trials = [trial for trial in self._trial_store.trials if trial.values == draw]
            scores = [t.score for t in trials if t.score is not None and t.status != "failed"]
            if all(trial.ended for trial in trials):
                whole = trials and len(scores) == len(trials)
                scored.append((draw, fmean(scores) if whole else None))
        return scored

    def _enter(self, draw: Changes) -> None:
        try:
            candidates = self._space.candidates(draw)
            for candidate in candidates:
                self._corpora.of(candidate.job)
        except InputError as error:
            if not self._guided:
                raise
            log.warning("A draw is passed over: %s", error)
            return
        for each in (each for each in candidates if each.label not in self.candidates):
            self.candidates[each.label] = each
            for seed in self._space.seeds:
                self.waiting.append(
                    self._trial_store.enter(each.label, each.variant, each.values, seed)
                )
