"""Run a sweep's trials on Ray Tune. Each trial is a Ray Train run with workers of its own.

The command chooses the trials and records them, so a sweep resumes without Tune's pickled state.
"""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.cluster.mailbox import Mailbox
from denoisemt.cluster.requests import Halving, TrialRequest, Tuning
from denoisemt.cluster.resources import Allotment
from denoisemt.cluster.workers import fit


def tune_trials(
    tuning: Tuning,
    requests: SimpleQueue[TrialRequest],
    send: Callable[..., None],
    allotment: Allotment,
    scratch: Path,
    monitor: Any,
) -> None:
    """Run trials as they are requested, and `send` how each one ends, until the driver exits."""
    os.environ.update(
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",  # the run folder has the curves
        TUNE_DISABLE_STRICT_METRIC_CHECKING="1",  # final results have no score
        TUNE_GLOBAL_CHECKPOINT_S="1000000000",
        TUNE_MAX_PENDING_TRIALS_PG=str(allotment.runs),
    )
    # Tune refuses a trial that reserves nothing, and the CPUs are all for the workers. The trial
    # stays on the driver's node, which lasts as long as the sweep does.
    reserved = {"CPU": 0, "memory": 1_000_000, f"node:{ray.util.get_node_ip_address()}": 0.0001}
    train = partial(fit, allotment=allotment, scratch=scratch, monitor=monitor)
    tune.Tuner(
        tune.with_resources(_Trial, reserved),
        param_space={"fit": train, "asha_metric": tuning.halving and tuning.metric},
        tune_config=tune.TuneConfig(
            search_alg=_RequestedTrials(requests, send),
            scheduler=tuning.halving and _scheduler(tuning.halving),
            num_samples=-1,
            trial_name_creator=lambda trial: trial.config["request"].name,
            trial_dirname_creator=lambda trial: trial.trial_id,
            # A trial that is stopped early frees its workers only when its actor ends.
            reuse_actors=not tuning.halving,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(scratch),
            verbose=2,  # every result, in the sweep's ray.log
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()


def _scheduler(halving: Halving) -> ASHAScheduler:
    """Return an ASHA scheduler that has seen the validations of earlier launches."""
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
        trial = SimpleNamespace(trial_id=f"past-{number}")  # ASHA reads only a trial's id
        scheduler.on_trial_add(None, trial)
        for step, score in curve:
            scheduler.on_trial_result(None, trial, {"step": step, "score": score})
    return scheduler


class _RequestedTrials(Searcher):  # type: ignore[misc]
    """A searcher that suggests the command's requests, and tells the command how they end."""

    def __init__(self, requests: SimpleQueue[TrialRequest], send: Callable[..., None]) -> None:
        super().__init__()
        self.requests, self.send = requests, send
        self.names: dict[str, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, and nothing reads that back

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if self.requests.empty():
            return None
        request = self.requests.get()
        self.names[trial_id] = request.name
        return {"request": request}

    def on_trial_complete(
        self, trial_id: str, result: Mapping[str, Any] | None = None, error: bool = False
    ) -> None:
        outcome = {"cause": "its process died; see the sweep's ray.log"} if error else result or {}
        kept = {key: outcome[key] for key in ("digests", "cause") if key in outcome}
        self.send(ended=self.names.pop(trial_id), **kept)


class _Trial(tune.Trainable):  # type: ignore[misc]
    """A trial that gives Tune one result for each validation.

    Under ASHA the workers wait for Tune's decision, and then stop by themselves. If Tune killed
    the trial instead, a Ray without the dashboard would never free its workers.
    """

    def setup(self, config: dict[str, Any]) -> None:
        self.mailbox: Any = ray.remote(num_cpus=0)(Mailbox).remote()
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        request, metric, report = config["request"], config["asha_metric"], self.mailbox.report
        self.past = list(request.past) if metric else []
        decide = partial(_report_validation, self.mailbox, metric)
        self.training = ThreadPoolExecutor(1).submit(config["fit"], request, early_stopping=decide)
        self.training.add_done_callback(lambda _: report.remote(None))
        return True

    def step(self) -> dict[str, Any]:
        if self.past:
            step, score = self.past.pop(0)
            return {"step": step, "score": score}
        if result := ray.get(self.mailbox.take.remote()):
            return dict(result)
        try:
            trained = self.training.result()
        except (InputError, TrainingError) as error:
            return {"done": True, "cause": str(error)}
        return {**(trained.metrics or {}), "done": True, "digests": trained.return_value}

    def cleanup(self) -> None:
        self.mailbox.stop.remote()
        self.training.exception()  # waits until the workers are released


def _report_validation(
    mailbox: Any, asha_metric: str | None, step: int, metrics: Mapping[str, float]
) -> bool:
    """Send rank zero's validation to Tune, and return whether training is to go on."""
    score = {"score": metrics[asha_metric]} if asha_metric else {}
    decision = mailbox.report.remote({"step": step, **score, **metrics})
    return not asha_metric or bool(ray.get(decision))
