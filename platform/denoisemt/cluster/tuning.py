"""A sweep's trials on Ray Tune. Each is a Ray Train job, with workers of its own.

The command chooses the trials and keeps their record, so a sweep resumes without Tune's pickles.
"""

import math
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher
from ray.util.queue import Queue

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.cluster.requests import Halving, TrialRequest, Tuning
from denoisemt.cluster.resources import Allotment
from denoisemt.cluster.workers import fit

ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the run folder has the curves
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a trial's last result has no metric
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
}
# Tune refuses a trial that reserves nothing, and the CPUs are all for the workers.
RESERVED = {"CPU": 0, "memory": 1_000_000}


def tune_trials(
    tuning: Tuning,
    orders: SimpleQueue[TrialRequest],
    send: Callable[..., None],
    allotment: Allotment,
    scratch: Path,
) -> None:
    """Run trials as they are ordered, and tell `send` how each ends, until the driver leaves."""
    os.environ.update(ENVIRONMENT, TUNE_MAX_PENDING_TRIALS_PG=str(allotment.runs))
    shared = {"allotment": allotment, "scratch": scratch}
    # The driver's node lasts as long as the sweep, and the workers' may not.
    reserved = RESERVED | {f"node:{ray.util.get_node_ip_address()}": 0.0001}
    tune.Tuner(
        tune.with_resources(_Trial, reserved),
        param_space=shared | {"judged_on": tuning.halving and tuning.metric},
        tune_config=tune.TuneConfig(
            search_alg=_Ordered(orders, send),
            scheduler=tuning.halving and _scheduler(tuning.halving),
            num_samples=-1,
            trial_dirname_creator=lambda trial: trial.trial_id,  # else it spells out the job
            # A trial that is stopped early frees its workers only when its actor ends.
            reuse_actors=not tuning.halving,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(scratch),
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()


def _scheduler(halving: Halving) -> ASHAScheduler:
    scheduler = ASHAScheduler(
        "step",
        "score",
        "max",
        halving.most_steps,
        halving.grace_steps,
        halving.reduction_factor,
        stop_last_trials=False,
    )
    for number, curve in enumerate(halving.past):
        trial = SimpleNamespace(trial_id=f"past-{number}")  # all that ASHA reads of one
        scheduler.on_trial_add(None, trial)
        for step, score in curve:
            scheduler.on_trial_result(None, trial, {"step": step, "score": score})
    return scheduler


class _Ordered(Searcher):  # type: ignore[misc]
    def __init__(self, orders: SimpleQueue[TrialRequest], send: Callable[..., None]) -> None:
        super().__init__()
        self.orders, self.send = orders, send
        self.names: dict[str, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Tune saves its searcher in the scratch folder, and nothing reads it."""
        return {}

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        try:
            order = self.orders.get_nowait()
        except Empty:
            return None
        self.names[trial_id] = order.plan.folder.name
        return {"order": order}

    def on_trial_result(self, trial_id: str, result: Mapping[str, Any]) -> None:
        if "warning" in result:
            self.send(warning=f"{self.names[trial_id]}: {result['warning']}")

    def on_trial_complete(
        self, trial_id: str, result: Mapping[str, Any] | None = None, error: bool = False
    ) -> None:
        outcome = {"cause": "its process died; see the sweep's ray.log"} if error else result or {}
        kept = {key: outcome[key] for key in ("digests", "cause") if key in outcome}
        self.send(ended=self.names.pop(trial_id), **kept)


class _Trial(tune.Trainable):  # type: ignore[misc]
    """One result for each validation, if ASHA is to judge it, and one at the end.

    The workers wait for each verdict, and end by themselves. If Tune ended their trial instead,
    they would keep their CPUs for ever on a Ray without the dashboard.
    """

    def setup(self, config: dict[str, Any]) -> None:
        order: TrialRequest = config["order"]
        self.past, self.waiting, early_stopping = [], 0, None
        self.scores = self.verdicts = None
        if metric := config["judged_on"]:
            self.past = list(order.past)
            self.scores, self.verdicts = (Queue(actor_options={"num_cpus": 0}) for _ in range(2))
            early_stopping = partial(_ask, metric, self.scores, self.verdicts)
        allotment = replace(config["allotment"], workers=order.workers)
        scratch = config["scratch"] / order.plan.folder.name
        self.warnings: SimpleQueue[str] = SimpleQueue()
        self.training = ThreadPoolExecutor(1).submit(
            fit, order.plan, allotment, scratch, self.warnings.put, early_stopping
        )

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if self.past:
            step, score = self.past.pop(0)
            return {"step": step, "score": score}
        if self.verdicts is not None and self.waiting:
            self.verdicts.put((self.waiting, True))
        self.waiting = 0
        while wait([self.training], timeout=0.2).not_done:
            with suppress(Empty):
                return {"warning": self.warnings.get_nowait()}
            if self.scores is not None and not self.scores.empty():
                self.waiting, score = self.scores.get()
                return {"step": self.waiting, "score": score}
        try:
            return {"done": True, "digests": self.training.result()}
        except (InputError, TrainingError) as error:
            return {"done": True, "cause": str(error)}

    def cleanup(self) -> None:
        if self.verdicts is not None:
            self.verdicts.put((math.inf, False))
            self.training.exception()  # waits until the workers are released


def _ask(
    metric: str, scores: Queue, verdicts: Queue, step: int, metrics: Mapping[str, float]
) -> bool:
    scores.put((step, metrics[metric]))
    # A worker that died may have left the verdict on an earlier step, or a wait that takes one.
    while True:
        with suppress(Empty):
            judged, verdict = verdicts.get(timeout=1)
            if not verdict:
                verdicts.put((judged, verdict))  # it stands for any worker that is started again
            if judged >= step:
                return bool(verdict)
