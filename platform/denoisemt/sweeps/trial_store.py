"""Read and write `sweep.json`, which lists a sweep's settings and trials."""

import math
import re
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Literal

from denoisemt.base.errors import InputError
from denoisemt.base.migrate import update_sweep
from denoisemt.base.run_folder import SWEEP_FILE
from denoisemt.base.storage.files import read_versioned, write_json
from denoisemt.base.storage.locations import Location

FORMAT_VERSION = 1

Status = Literal["waiting", "starting", "running", "finished", "stopped", "failed"]


@dataclass
class Trial:
    name: str  # of its run folder, inside the sweep's folder
    candidate: str
    variant: str | None
    values: dict[str, Any]
    seed: int
    status: Status = "waiting"
    score: float | None = None  # the sweep's metric for the run's best model
    steps: int = 0
    cause: str | None = None  # of a failure
    decodings: dict[str, str] = field(default_factory=dict)  # from a name to its folder of scores

    @property
    def ended(self) -> bool:
        return self.status not in ("waiting", "starting", "running")

    def read_history(self, records: list[dict[str, Any]], metric: str) -> None:
        """Set `steps` and `score` from all the records of the run."""
        validations = [record for record in records if "valid/best_step" in record]
        scores = {record["step"]: record.get(metric) for record in validations}
        score = scores.get(validations[-1]["valid/best_step"]) if validations else None
        self.score = score if score is not None and math.isfinite(score) else None
        self.steps = records[-1]["step"] if records else 0

    def set_status(self, status: Status, cause: str | None = None) -> None:
        if status == "finished" and self.score is None:
            status, cause = "failed", "its metric is not a number"
        self.status, self.cause = status, cause


@dataclass
class TrialStore:
    space: dict[str, Any] = field(default_factory=dict)  # the SweepSettings, as JSON
    job: str = ""
    metric: str = ""
    note: str = ""
    changed: dict[str, Any] = field(default_factory=dict)  # settings unlike the job file's
    fingerprints: dict[str, str] = field(default_factory=dict)
    draws: list[dict[str, Any]] = field(default_factory=list)  # the samples of the random axes
    trials: list[Trial] = field(default_factory=list)
    mlflow_runs: dict[str, str] = field(default_factory=dict)  # by store and experiment

    @classmethod
    def read(cls, folder: Location) -> "TrialStore":
        content = read_versioned(folder / SWEEP_FILE, FORMAT_VERSION)
        try:
            update_sweep(content)
            content["trials"] = [Trial(**each) for each in content["trials"]]
            return cls(**content)
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / SWEEP_FILE}: damaged ({error})") from error

    def save(self, folder: Location) -> None:
        write_json(folder / SWEEP_FILE, {"format_version": FORMAT_VERSION, **asdict(self)})

    def trial(self, label: str, variant: str | None, values: dict[str, Any], seed: int) -> Trial:
        """Return the candidate's trial for this seed, adding it if it is new."""
        trials = self.by_candidate()
        for trial in trials.get(label, ()):
            if trial.seed == seed:
                return trial
        number = [*trials, label].index(label) + 1
        slug = re.sub(r"[^A-Za-z0-9_.=]+", "-", label)[:60].strip("-")
        name = "-".join(filter(None, (f"{number:02d}", slug, f"seed{seed}")))
        self.trials.append(Trial(name, label, variant, values, seed))
        return self.trials[-1]

    def by_candidate(self) -> dict[str, list[Trial]]:
        grouped: dict[str, list[Trial]] = {}
        for trial in self.trials:
            grouped.setdefault(trial.candidate, []).append(trial)
        return grouped

    @property
    def baseline(self) -> str:
        return self.space["baseline"] or (self.trials[0].candidate if self.trials else "")

    def best(self) -> str | None:
        """Return the candidate with the highest mean score, of those with every trial finished."""
        scores = {
            label: fmean(trial.score or 0.0 for trial in trials)
            for label, trials in self.by_candidate().items()
            if all(trial.status == "finished" for trial in trials)
        }
        return max(scores, key=scores.__getitem__, default=None)


def best_trial(sweep: Location) -> Location:
    """Return the folder of the best candidate's trial with the highest score."""
    store = TrialStore.read(sweep)
    if (best := store.best()) is None:
        raise InputError(f"{sweep} has no candidate whose trials all finished; name one trial")
    return sweep / max(store.by_candidate()[best], key=lambda trial: trial.score or 0.0).name
