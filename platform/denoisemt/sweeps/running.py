"""Run a sweep. This process chooses the trials and records them, and Ray Tune trains them."""

import logging
import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError, TrainingError
from denoisemt.base.locks import RunLock, lock_folder
from denoisemt.base.run_folder import BASE_JOB_FILE, SWEEP_FILE, RunFolder
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.locations import Location
from denoisemt.cluster.launch import Driver, Placement
from denoisemt.cluster.requests import Halving, TrialRequest, Tuning
from denoisemt.runs.active import ActiveRun
from denoisemt.runs.display import ProgressDisplay
from denoisemt.runs.record import save_config
from denoisemt.sweeps.published import find_published
from denoisemt.sweeps.report import Report, write_report
from denoisemt.sweeps.resuming import open_trial_store
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.status import Validation, has_scores, update_statuses
from denoisemt.sweeps.trial_queue import TrialQueue
from denoisemt.sweeps.trial_store import Status, Trial, TrialStore
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.parent import STATUS, ParentRun
from denoisemt.tracking.published import log_published
from denoisemt.tracking.views import SCORE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A sweep that has ended."""

    folder: Location
    report: Report
    tracking_uri: str
    mlflow_run_id: str | None  # of the parent run
    links: dict[str, str]  # into MLflow's UI, by page


def run_sweep(space: Space) -> Sweep:
    # Check the cluster and the data before Ray starts, and before the folder is changed.
    base, folder, settings = space.base, space.base.folder, space.settings
    largest = replace(base.cluster, workers=max(space.workers(each.job) for each in space.listed))
    placement = Placement.of(largest, min(space.size, settings.max_concurrent or space.size))
    mlflow, corpora = base.store, [space.corpus(each.job) for each in space.listed]
    with lock_folder(folder, SWEEP_FILE, "sweep") as lock, LogQueue(mlflow.uri) as log_queue:
        store = open_trial_store(space, corpora[0].fingerprints)
        queue = TrialQueue(space, store)
        curves = update_statuses(folder, store, resuming=True)
        if base.train.max_minutes and not settings.sampled:
            log.warning("With train.max_minutes, trials may differ in their number of steps")

        described = {key: store.space[key] for key in ("axes", "search", "asha", "seeds")}
        described |= {"variants": [*settings.variants], "job": store.job, "metric": store.metric}
        parameters = {key: value for key, value in flatten(described, "sweep.").items() if value}
        run_keys = mlflow.run_keys(store.mlflow_runs)
        store.save(folder)
        save_config(base, BASE_JOB_FILE)
        parent = ParentRun(log_queue, mlflow, run_keys, folder.name, folder, parameters)
        parent.check()
        with parent.recording_failure():
            runner = _TrialRunner(space, store, queue, curves, lock, log_queue, parent)
            runner.run(placement)
            report = write_report(folder)
            if not any(trial.status == "finished" for trial in store.trials):
                causes = (trial.cause for trial in store.trials if trial.cause)
                raise TrainingError(f"no trial finished: {next(causes, 'no sample was valid')}")
        if paper := find_published(settings.published):
            log_published(log_queue, mlflow, paper.source, paper.scores)
        parent.finish(folder / "report", report.markdown, report.best)
        links = parent.links([*settings.varied, "run.seed"], store.metric)
        for run in runner.without_run_id:
            run.note_run_id(lock)
        store.mlflow_runs[mlflow.name] = parent.key
        lock.check()
        store.save(folder)
    return Sweep(folder, report, log_queue.uri, parent.run_id or None, links)


@dataclass
class _TrialRunner:
    space: Space
    store: TrialStore
    queue: TrialQueue
    curves: dict[str, list[Validation]]  # what ASHA saw in earlier launches
    lock: RunLock
    log_queue: LogQueue
    parent: ParentRun
    active: dict[str, tuple[Trial, ActiveRun, ExitStack]] = field(default_factory=dict)
    without_run_id: list[ActiveRun] = field(default_factory=list)  # ended before MLflow answered

    def run(self, placement: Placement) -> None:
        in_mlflow = self.parent.statuses()
        for trial in self.queue.trials:
            if trial.ended and in_mlflow.get(trial.name) != trial.status and self._open(trial):
                self._close(trial.name)
        if self.queue.is_empty:
            log.info("%s has no trial left to run", self.lock.folder)
            return
        log.info("Sweeping %s on %s", self.lock.folder, placement)
        with ExitStack() as stack:
            stack.callback(self._interrupt_active)
            display = stack.enter_context(ProgressDisplay())
            driver = stack.enter_context(Driver(self._tuning(), placement, self.lock))
            slots = None
            while slots is None or self.active:
                message = driver.receive()
                slots = message.get("room", slots)
                for trial, run, _ in self.active.values():
                    display.show(records := run.follow(), trial.name)
                    if records:
                        trial.read_history(run.records, self.store.metric)
                        if trial.status == "starting":
                            self._record(trial, "running")
                            run.tracker.tag(STATUS, "running")
                if "ended" in message:
                    trial = self.active[message["ended"]][0]
                    self._close(message["ended"], message.get("digests"), message.get("cause"))
                    ended = f"{sum(each.ended for each in self.store.trials)} of {self.space.size}"
                    display.end(trial.name, f"{trial.status} ({ended} trials have ended)")
                while len(self.active) < (slots or 0) and (upcoming := self.queue.next()):
                    if request := self._open(upcoming):
                        driver.send(request)

    def _tuning(self) -> Tuning:
        if not (asha := self.space.settings.asha):
            return Tuning(self.store.metric, None)
        past = [[(each.step, each.score) for each in curve] for curve in self.curves.values()]
        halving = Halving(asha.grace_steps, asha.reduction_factor, self.space.max_steps, past)
        return Tuning(self.store.metric, halving)

    def _open(self, trial: Trial) -> TrialRequest | None:
        """Open a trial's folder and MLflow run: to train it, or to log one that has ended."""
        candidate = self.queue.candidates[trial.candidate]
        job, trial_lock = self.space.trial_job(candidate, trial.seed, trial.name), ExitStack()
        corpus = self.space.corpus(candidate.job)
        if not trial.ended:
            self._record(trial, "starting")  # first, so that no folder is missing from sweep.json
        try:
            lock = trial_lock.enter_context(lock_folder(job.folder))
            parameters = {"sweep.name": self.lock.folder.name, "sweep.candidate": trial.candidate}
            run = ActiveRun(job, corpus, lock, self.log_queue, self.parent, parameters)
        except (InputError, OSError) as error:
            trial_lock.close()
            if trial.ended:
                log.warning("%s cannot be logged to MLflow: %s", trial.name, error)
            else:
                self._record(trial, "failed", str(error))
            return None
        self.active[trial.name] = trial, run, trial_lock
        run.follow()
        trial.read_history(run.records, self.store.metric)
        # ASHA has these scores already. A NaN marks the rung as passed, and never stops a trial.
        passed = [(each.step, math.nan) for each in self.curves.get(trial.name, ())]
        plan = replace(run.plan, subsets=tuple(candidate.subsets.values()))
        return TrialRequest(plan, self.space.workers(job), passed)

    def _close(self, name: str, digests: list[str] | None = None, cause: str | None = None) -> None:
        trial, run, trial_lock = self.active.pop(name)
        if not run.tracker.run_id:
            self.without_run_id.append(run)
        with trial_lock:
            run.follow()
            trial.read_history(run.records, self.store.metric)
            results = has_scores(RunFolder(run.job.folder), trial) and run.results()
            if results:
                self._record(trial, "finished")
            else:
                self._record(trial, "failed" if cause else "stopped", cause)
            if trial.score is not None and trial.status != "failed":
                score = round(trial.score, 4)
                run.tracker.add([{"step": trial.steps, "time": time.time(), SCORE: score}])
            tags = {STATUS: trial.status}
            if results and trial.status == "finished":
                run.finish(results, digests or [], tags)
            else:
                run.tracker.end("FAILED" if trial.cause else "KILLED", trial.cause, tags)

    def _record(self, trial: Trial, status: Status, cause: str | None = None) -> None:
        trial.set_status(status, without_credentials(cause))
        self.lock.check()
        self.store.save(self.lock.folder)
        if trial.cause:
            log.warning("%s failed: %s", trial.name, trial.cause)

    def _interrupt_active(self) -> None:
        """After Ctrl-C or a failure of Ray, leave the active trials for the next launch."""
        for trial, run, trial_lock in self.active.values():
            with trial_lock:
                run.follow()
                run.tracker.end("KILLED")
                self._record(trial, "waiting")
