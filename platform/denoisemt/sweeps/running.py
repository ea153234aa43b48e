"""A sweep from start to end. This process keeps every record; Ray Tune runs the trials."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from denoisemt.base.errors import InputError, TrainingError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.fields import flatten
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.locks import RunLock, lock_folder
from denoisemt.cluster.launch import Driver, Placement
from denoisemt.cluster.requests import Curve, Halving, TrialRequest, Tuning
from denoisemt.runs.active import ActiveRun
from denoisemt.runs.job import SWEEP_FILE
from denoisemt.runs.record import save_config
from denoisemt.sweeps.display import Row, TrialsDisplay
from denoisemt.sweeps.report import Report, write_report
from denoisemt.sweeps.resuming import BASE_FILE, open_trial_store
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_store import Status, Trial, TrialStore
from denoisemt.sweeps.trials import Agenda, Corpora
from denoisemt.tracking.log_queue import LogQueue
from denoisemt.tracking.parent import SCORE, ParentRun
from denoisemt.tracking.tracker import STATUS
from denoisemt.training.history import History
from denoisemt.training.scoring import current_results

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A sweep that has ended."""

    folder: Location
    report: Report
    tracking_uri: str
    mlflow_run_id: str | None  # the parent's
    links: dict[str, str]  # into MLflow's UI, by what they show


def run_sweep(space: Space) -> Sweep:
    # Whatever can be refused is refused before Ray starts, and before the folder is touched.
    base, folder, edges = space.base, space.base.folder, list(space.edges())
    largest = replace(base.cluster, workers=max(each.job.cluster.workers for each in edges))
    placement = Placement.of(largest, min(space.size, space.settings.max_concurrent or space.size))
    store, corpora = base.store, Corpora()
    prepared = [corpora.of(each.job) for each in edges]
    with lock_folder(folder, SWEEP_FILE, "sweep") as held, LogQueue(store.uri) as log_queue:
        trial_store = open_trial_store(space, prepared[0].fingerprints)
        agenda = Agenda(space, trial_store, corpora)
        if base.train.max_minutes and not space.settings.drawn:
            log.warning("With train.max_minutes, trials may differ in their number of steps")

        described = {key: trial_store.space[key] for key in ("axes", "search", "asha", "seeds")}
        described |= {
            "variants": [*space.settings.variants],
            "job": trial_store.job,
            "metric": trial_store.metric,
        }
        parameters = {k: v for k, v in flatten(described, "sweep.").items() if v}
        key = store.run_key(trial_store.mlflow_runs)
        trial_store.save(folder)
        save_config(base, BASE_FILE)
        parent = ParentRun(log_queue, store, folder, key, parameters)
        parent.check()
        with parent.recording_failure():
            trials = _Trials(
                space, trial_store, agenda, corpora, held, log_queue, parent, placement
            )
            trials.run()
            report = write_report(folder)
            if not any(trial.status == "finished" for trial in trial_store.trials):
                causes = (trial.cause for trial in trial_store.trials if trial.cause)
                raise TrainingError(f"no trial finished: {next(causes, 'no draw was a job')}")
        parent.finish_sweep(report.folder, report.markdown, report.best)
        keys = list(space.settings.axes)
        for changes in space.settings.variants.values():
            keys += flatten(changes or {})
        links = parent.links([*dict.fromkeys(keys), "run.seed"])
        trials.note_run_ids()
    return Sweep(folder, report, without_credentials(store.uri), parent.run_id, links)


@dataclass
class _Trials:
    space: Space
    trial_store: TrialStore
    agenda: Agenda
    corpora: Corpora
    lock: RunLock
    log_queue: LogQueue
    parent: ParentRun
    placement: Placement

    def __post_init__(self) -> None:
        self.folder = self.space.base.folder
        self.active: dict[str, tuple[Trial, ActiveRun, ExitStack]] = {}
        self.unnamed: list[ActiveRun] = []  # closed before MLflow had answered
        self.display = TrialsDisplay(self.trial_store.metric, self.space.size)

    def run(self) -> None:
        self._pass_over_ended()
        if not (self.agenda.waiting or self.agenda.can_draw):
            log.info("%s has no trial left to run", self.folder)
            return
        log.info("Sweeping %s on %s", self.folder, self.placement)
        with ExitStack() as stack:
            stack.push(self._abandon)
            stack.enter_context(self.display)
            driver = stack.enter_context(Driver(self._tuning(), self.placement, self.lock))
            room = None
            while room is None or self.active:
                message = driver.receive()
                room = message.get("room", room)
                for trial, run, _ in self.active.values():
                    if run.follow():
                        trial.read(run.records, self.trial_store.metric)
                if "ended" in message:
                    self._close(message["ended"], message.get("digests"), message.get("cause"))
                while len(self.active) < (room or 0) and (upcoming := self.agenda.next()):
                    if order := self._open(upcoming):
                        driver.order(order)
                self.display.show([self._row(trial) for trial in self.trial_store.trials])

    def note_run_ids(self) -> None:
        for run in self.unnamed:
            run.note_run_id(self.lock)
        self.trial_store.mlflow_runs[self.space.base.store.name] = self.parent.key
        self.lock.check()
        self.trial_store.save(self.folder)

    def _pass_over_ended(self) -> None:
        """Those that need no worker. Any that MLflow lacks is sent to it."""
        recorded = self.parent.statuses()
        for trial in list(self.agenda.waiting):
            folder = self.folder / trial.name
            subsets = self.agenda.candidates[trial.candidate].subsets
            outputs = {name: subset.folder(folder) for name, subset in subsets.items()}
            trial.decodings = {name: output.name for name, output in outputs.items()}
            scored = all(map(current_results, [RunFolder(folder).evaluation(), *outputs.values()]))
            if not (scored or trial.status == "stopped"):
                trial.end("waiting")
                continue
            self.agenda.waiting.remove(trial)
            if recorded.get(trial.name) != trial.status and self._open(trial):
                self._close(trial.name)
        self.trial_store.save(self.folder)

    def _tuning(self) -> Tuning:
        if not (asha := self.space.settings.asha):
            return Tuning(self.trial_store.metric, None)
        past = [self._curve(trial) for trial in self.trial_store.trials if trial.ended]
        halving = Halving(asha.grace_steps, asha.reduction_factor, self.space.most_steps, past)
        return Tuning(self.trial_store.metric, halving)

    def _open(self, trial: Trial) -> TrialRequest | None:
        candidate = self.agenda.candidates[trial.candidate]
        job = self.space.trial_job(candidate, trial.seed, trial.name)
        corpus, held = self.corpora.of(candidate.job), ExitStack()
        subsets = candidate.subsets
        trial.decodings = {name: each.folder(job.folder).name for name, each in subsets.items()}
        try:
            own = held.enter_context(lock_folder(job.folder))
            marks = {"sweep.name": self.folder.name, "sweep.candidate": trial.candidate}
            run = ActiveRun(job, corpus, own, self.log_queue, self.parent, marks)
        except (InputError, OSError) as error:
            held.close()
            self._record(trial, "failed", str(error))
            return None
        self.active[trial.name] = trial, run, held
        run.follow()
        trial.read(run.records, self.trial_store.metric)
        if trial.status != "stopped":
            self._record(trial, "running")
        plan = replace(run.plan, subsets=tuple(subsets.values()))
        return TrialRequest(plan, job.cluster.workers, self._curve(trial))

    def _close(self, name: str, digests: list[str] | None = None, cause: str | None = None) -> None:
        trial, run, held = self.active.pop(name)
        if not run.tracker.run_id:
            self.unnamed.append(run)
        with held:
            run.follow()
            trial.read(run.records, self.trial_store.metric)
            results = run.results()
            self._record(trial, "failed" if cause else "finished" if results else "stopped", cause)
            if trial.score is not None and trial.status != "failed":
                run.tracker.add([{"step": trial.steps, "time": time.time(), SCORE: trial.score}])
            tags = {STATUS: trial.status}
            if results and trial.status == "finished":
                run.finish(results, digests or [], tags)
            else:
                run.tracker.end("FAILED" if trial.cause else "KILLED", trial.cause, tags)

    def _record(self, trial: Trial, status: Status, cause: str | None = None) -> None:
        trial.end(status, without_credentials(cause))
        self.lock.check()
        self.trial_store.save(self.folder)
        if trial.cause:
            log.warning("%s failed: %s", trial.name, trial.cause)

    def _abandon(self, *_: Any) -> None:
        """After Ctrl-C, or the driver's end. These trials go on at the next launch."""
        for trial, run, held in self.active.values():
            with held:
                run.follow()
                run.tracker.end("KILLED")
                self._record(trial, "waiting")

    def _curve(self, trial: Trial) -> Curve:
        """The validations that ASHA judges: not that of the start, nor of the end."""
        records, metric = History(self.folder / trial.name).read_new(), self.trial_store.metric
        steps = {each["step"] for each in records if each.get("progress/share", 1) < 1}
        return [
            (each["step"], each[metric])
            for each in records
            if metric in each and each["step"] in steps
        ]

    def _row(self, trial: Trial) -> Row:
        records = self.active[trial.name][1].records if trial.name in self.active else []
        latest = next((each for each in reversed(records) if "progress/share" in each), {})
        share, loss = latest.get("progress/share"), latest.get("train/loss")
        return Row(trial.candidate, trial.seed, trial.status, trial.steps, share, loss, trial.score)
