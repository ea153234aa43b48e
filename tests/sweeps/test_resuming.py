"""A sweep that is killed at any write, and resumed, ends as an undisturbed one does.

Every write is atomic, so a kill leaves what a copy of the folder between two writes holds. One
sweep is run and copied after each write, and then each copy is put back and resumed.
"""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient
from sqlalchemy import event
from sqlalchemy.orm import Session

import denoisemt
from denoisemt import TrainingError
from denoisemt.cluster.requests import Halving, Tuning
from denoisemt.evaluation.significance import paired_bootstrap
from denoisemt.sweeps.settings import Asha
from denoisemt.sweeps.status import Validation, asha_stops
from denoisemt.training.history import HistoryWriter
from denoisemt.training.loop import Trainer
from sweeping import InProcessDriver, small_space

NUMBERS = {"eins": "one", "zwei": "two", "drei": "three", "vier": "four", "fünf": "five"}
TINY = {
    "method.width": 16,
    "train": {"steps": 12, "validate_every": 6, "batch_size": 16, "warmup_steps": 1},
    "train.optimizer": "adamw",
    "train.learning_rate": 0.015,
    "decode.steps": 1,
}
CRASH = {"train.beta1": 0.85}  # a trial with this setting fails after its first validation
IDLE = {"train.learning_rate": 1e-9}
ASHA = {"grace_steps": 6, "reduction_factor": 2}
RATES = {"train.learning_rate": {"log_uniform": [1e-5, 0.1]}}
SEARCHES = {
    "grid": {
        # Only `good` learns. ASHA stops `poor`, and lets `lucky` pass at the new, lower median.
        "variants": {"crashing": IDLE | CRASH, "good": {}, "poor": IDLE, "lucky": IDLE},
        "baseline": "lucky",
        "asha": ASHA,
        "decodings": {"two steps": {"decode.steps": 2}},
        "decoding_lines": 2,
    },
    "random": {"axes": {"train.learning_rate": {"choice": [0.015, 1e30]}}, "samples": 4},
    "optuna": {"axes": RATES, "search": "optuna", "samples": 4, "asha": ASHA},
}


@dataclass
class Snapshot:
    write: str  # the last one before the kill
    files: dict
    database: bytes


class RecordedSweep:
    """A sweep that has run undisturbed, with a snapshot after each of its writes."""

    def __init__(self, folder, search, database):
        self.root, self.database = folder / "runs", database
        self.space = small_space(settings=TINY | number_corpus(folder), **SEARCHES[search])
        self.overrides = {"run.root": self.root, "tracking.uri": f"sqlite:///{database}"}
        self.overrides["tracking.experiment"] = search
        self.client = MlflowClient(self.overrides["tracking.uri"])
        self.experiment = self.client.create_experiment(search, str(self.root / "artifacts"))
        self.snapshots, self._contents, self._lock = [], {}, threading.RLock()
        with self._recording(mlflow_too=search == "grid"):
            self.undisturbed = self.run()

    def run(self):
        report = denoisemt.sweep(self.space, self.overrides).report
        in_mlflow = [
            (
                run.info.run_name,
                run.info.status,
                *map(run.data.tags.get, ("sweep.status", "sweep.best", "failure")),
                *map(run.data.metrics.get, ("sweep/score", "test/bleu", "valid/bleu")),
            )
            for run in self.client.search_runs([self.experiment])
        ]
        return {
            "best": report.best,
            "trials": rows(report),
            "stored": json.loads((self.root / "sweep/sweep.json").read_bytes())["trials"],
            "mlflow": sorted(in_mlflow),
            "files": {path.name: path.read_bytes() for path in report.folder.glob("[!.]*")},
        }

    def after(self, write, index=-1):
        return [each for each in self.snapshots if each.write == write][index]

    def restore(self, snapshot):
        for name in ("sweep", "artifacts"):
            shutil.rmtree(self.root / name, ignore_errors=True)
        for path, content in snapshot.files.items():
            (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
            if content is not None:
                path.write_bytes(content)
        with closing(sqlite3.connect(":memory:")) as old, self._connect() as current:
            old.deserialize(snapshot.database)
            old.backup(current)

    def report_now(self):
        return denoisemt.report(self.root / "sweep", output=self.root / "interim")

    def _connect(self):
        return closing(sqlite3.connect(self.database, timeout=60))

    def _take(self, write):
        with self._lock, self._connect() as connection:
            database, files = connection.serialize(), {}
            for path in [*self.root.glob("sweep/**/*"), *self.root.glob("artifacts/**/*")]:
                with suppress(FileNotFoundError):
                    content = None if path.is_dir() else path.read_bytes()
                    files[path] = self._contents.setdefault(content, content)
            if write != "mlflow" or database != self.snapshots[-1].database:
                self.snapshots.append(Snapshot(write, files, database))

    @contextmanager
    def _recording(self, mlflow_too):
        folder, replace, append = self.root / "sweep", os.replace, HistoryWriter.append

        def replace_and_record(source, target):
            with self._lock:
                replace(source, target)
                if Path(target).is_relative_to(folder):
                    self._take(str(Path(target).relative_to(folder)))

        def append_and_record(writer, step, metrics):
            with self._lock:
                append(writer, step, metrics)
                kind = "validation" if "valid/bleu" in metrics else "loss"
                self._take(f"{InProcessDriver.training}: {kind} at step {step}")

        def record_commit(_):
            if mlflow_too and self.snapshots:
                self._take("mlflow")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "replace", replace_and_record)
            patch.setattr(HistoryWriter, "append", append_and_record)
            event.listen(Session, "after_commit", record_commit)
            try:
                yield
            finally:
                event.remove(Session, "after_commit", record_commit)


def number_corpus(folder):
    random, entry = Random(0), {"languages": ["de", "en"]}
    for split, size, length in (("train", 100, 5), ("valid", 8, 6), ("test", 4, 4)):
        lines = [random.choices([*NUMBERS], k=length) for _ in range(size)]
        entry[split] = [f"{split}.de", f"{split}.en"]
        for name, word in zip(entry[split], (str, NUMBERS.get), strict=True):
            text = "".join(" ".join(map(word, line)) + "\n" for line in lines)
            (folder / name).write_text(text, encoding="utf-8")
    return {"data.root": str(folder), "data.parallel": [entry]}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A function from a search's name to its recorded sweep."""
    database, advance = tmp_path_factory.mktemp("store") / "mlflow.db", Trainer.advance
    p_values = {}

    def advance_or_crash(trainer):
        if trainer.settings.beta1 == CRASH["train.beta1"] and trainer.progress.step == 8:
            raise TrainingError("it crashed")
        advance(trainer)

    def cached_bootstrap(*outputs):
        if repr(outputs) not in p_values:
            p_values[repr(outputs)] = paired_bootstrap(*outputs)
        return p_values[repr(outputs)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("denoisemt.sweeps.running.Driver", InProcessDriver)
        patch.setattr(Trainer, "advance", advance_or_crash)
        # Let MLflow keep up with trials this short, and Optuna's model guide the third sample.
        patch.setattr("denoisemt.tracking.log_queue.SEND_SECONDS", 0.05)
        patch.setattr("denoisemt.sweeps.trial_queue.STARTUP_SAMPLES", 2)
        # Plots, links, models and repeated bootstraps would take most of the time.
        patch.setattr("denoisemt.sweeps.scores.paired_bootstrap", cached_bootstrap)
        patch.setattr("denoisemt.sweeps.report.save_plots", lambda *_: [])
        patch.setattr("denoisemt.tracking.parent.ParentRun.links", lambda *_: {})
        patch.setattr("denoisemt.tracking.artifacts.save_mlflow_model", lambda _, x: x.mkdir())
        yield cache(lambda search: RecordedSweep(tmp_path_factory.mktemp(search), search, database))


def rows(report):
    return json.loads(report.trials.to_json(orient="records"))


def statuses(trials):
    return {trial["candidate"]: trial["status"] for trial in trials}


def test_the_grid_has_every_kind_of_ending(recorded):
    result = recorded("grid").undisturbed
    assert [(trial["status"], trial["steps"]) for trial in result["trials"]] == [
        ("failed", 6),
        ("finished", 12),
        ("stopped", 6),
        ("finished", 12),
    ]
    assert [run[1] for run in result["mlflow"]] == ["FAILED", "FINISHED", "KILLED"] + [
        "FINISHED"
    ] * 2
    assert result["best"] == "good"


def last_scores_of_good(sweep):
    return [s for s in sweep.snapshots if fnmatch(s.write, "02-good-*/scores.json")][-1]


def first_where(sweep, query):
    for snapshot in sweep.snapshots:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.deserialize(snapshot.database)
            if connection.execute(query).fetchall():
                return snapshot
    raise AssertionError(f"no snapshot answers {query}")


def good_tagged_but_running_in_mlflow(sweep):
    query = """SELECT 1 FROM runs JOIN tags USING (run_uuid) WHERE name = '02-good-seed1'
        AND status = 'RUNNING' AND key = 'sweep.status' AND value = 'finished'"""
    return first_where(sweep, query)


def model_of_good_linked_but_not_ready(sweep):
    query = """SELECT 1 FROM runs JOIN inputs ON source_id = run_uuid
        WHERE name = '02-good-seed1' AND inputs.source_type = 'RUN_OUTPUT'"""
    return first_where(sweep, query)


def poor_awaiting_its_verdict(sweep):
    return sweep.after("03-poor-seed1/checkpoints/step-000000006.safetensors")


def poor_validated_but_not_checkpointed(sweep):
    return sweep.after("03-poor-seed1: validation at step 6")


@pytest.mark.parametrize(
    "moment",
    [
        last_scores_of_good,
        good_tagged_but_running_in_mlflow,
        model_of_good_linked_but_not_ready,
        poor_awaiting_its_verdict,
        poor_validated_but_not_checkpointed,
    ],
)
def test_a_sweep_killed_at_a_critical_write_resumes_to_the_same_end(recorded, moment):
    sweep = recorded("grid")
    sweep.restore(moment(sweep))
    assert sweep.run() == sweep.undisturbed


def test_a_report_sees_endings_that_the_killed_sweep_did_not_record(recorded):
    sweep = recorded("grid")
    sweep.restore(last_scores_of_good(sweep))
    stored = (sweep.root / "sweep/sweep.json").read_bytes()
    assert statuses(json.loads(stored)["trials"])["good"] == "starting"
    report = sweep.report_now()
    assert (report.best, rows(report)[1]) == ("good", sweep.undisturbed["trials"][1])
    assert set(report.scores.set) == {"test", "two steps"}
    assert (sweep.root / "sweep/sweep.json").read_bytes() == stored

    sweep.restore(poor_awaiting_its_verdict(sweep))
    assert statuses(rows(sweep.report_now()))["poor"] == "stopped"


def test_evaluating_an_interrupted_trial_does_not_finish_it(recorded):
    sweep = recorded("random")
    name = next(each["name"] for each in sweep.undisturbed["trials"] if each["steps"] == 12)
    sweep.restore(sweep.after(f"{name}/checkpoints/step-000000006.safetensors"))
    denoisemt.evaluate(sweep.root / "sweep" / name)
    assert sweep.report_now().best is None
    assert sweep.run() == sweep.undisturbed


def test_a_stored_sweep_that_the_first_release_left_running_is_reported_whole(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored/1", tmp_path / "stored")
    content = json.loads((stored / "sweep/sweep.json").read_bytes())
    content["trials"][1] |= {"status": "running", "score": None, "steps": 0}
    (stored / "sweep/sweep.json").write_text(json.dumps(content))
    report = denoisemt.report(stored / "sweep")
    assert (report.best, list(report.trials.steps)) == ("steps=200", [20, 200])


@pytest.mark.parametrize(("grace", "factor", "period"), [(10, 2, 10), (25, 3, 10), (5, 1.5, 30)])
def test_the_verdict_for_an_interrupted_trial_is_that_of_tunes_asha(grace, factor, period):
    random, verdicts = Random(0), []
    tune = InProcessDriver(Tuning("score", Halving(grace, factor, 200, [])))
    curves = {str(number): [] for number in range(40)}
    running = {name: tune.early_stopping(name, []) for name in curves}
    while running:
        name = random.choice([*running])
        step, score = period * (len(curves[name]) + 1), random.randrange(10)
        curves[name].append(Validation(len(verdicts), step, score))
        stopped = not running[name](step, {"score": score})
        verdicts.append((SimpleNamespace(name=name, steps=step), [*curves[name]], stopped))
        if stopped or step + period >= 200:
            del running[name]
    assert 10 < sum(stopped for *_, stopped in verdicts) < len(verdicts) - 10
    for trial, curve, stopped in verdicts:
        # The other trials' later validations must not count.
        assert asha_stops(Asha(grace, factor), trial, curves | {trial.name: curve}) == stopped


@pytest.mark.slow
@pytest.mark.parametrize("search", SEARCHES)
def test_a_sweep_killed_at_any_write_resumes_to_the_same_end(recorded, search):
    sweep, wrong = recorded(search), []
    final = {trial["name"]: trial for trial in sweep.undisturbed["trials"]}
    assert len(set(statuses(final.values()).values())) > 1
    kills = sweep.snapshots
    if search != "grid":
        # The grid covers the writes inside a trial. A search adds state only to sweep.json.
        saves = [n for n, each in enumerate(kills) if each.write == "sweep.json"]
        kills = [each for n, each in enumerate(kills) if n in saves or n + 1 in saves]
    for number, snapshot in enumerate(kills):
        sweep.restore(snapshot)
        if sweep.root / "sweep/sweep.json" in snapshot.files:
            for trial in rows(sweep.report_now()):
                ended = trial["status"] not in ("waiting", "starting", "running")
                if ended and trial != final[trial["name"]]:
                    wrong.append((number, snapshot.write, "the report before resuming"))
        resumed = sweep.run()
        if parts := [part for part in resumed if resumed[part] != sweep.undisturbed[part]]:
            wrong.append((number, snapshot.write, *parts))
        print(
            f"{search}: kill {number + 1} of {len(kills)}, after {snapshot.write}; wrong: {wrong}"
        )
    assert wrong == []
