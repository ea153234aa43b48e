"""The names of the files in a run's folder, and in a sweep's."""

from dataclasses import dataclass

from denoisemt.base.storage.locations import Location

RUN_FILE = "run.json"
# A sweep's folder holds these two, and a run folder for each trial.
SWEEP_FILE = "sweep.json"
BASE_JOB_FILE = "job.yaml"


@dataclass(frozen=True)
class RunFolder:
    """A run folder says where each of its files lies. It neither reads nor writes them."""

    path: Location

    @classmethod
    def containing(cls, model: Location) -> "RunFolder | None":
        """Return the run that a model folder belongs to, or None if the model stands alone."""
        run = cls(model.parent)
        return run if run.model == model else None

    @property
    def config(self) -> Location:
        return self.path / "config.yaml"

    @property
    def record(self) -> Location:
        return self.path / RUN_FILE

    @property
    def held_out(self) -> Location:
        return self.path / "held_out.json"

    @property
    def metrics(self) -> Location:
        return self.path / "metrics.jsonl"

    @property
    def checkpoints(self) -> Location:
        return self.path / "checkpoints"

    @property
    def model(self) -> Location:
        return self.path / "model"

    @property
    def lexicon(self) -> Location:
        return self.path / "lexicon"

    @property
    def ray_log(self) -> Location:
        return self.path / "ray.log"

    def input(self, key: str) -> "RunFolder":
        """Return the folder for a copy of the model that a key such as `train.teacher` names."""
        return RunFolder(self.path / "inputs" / key.removeprefix("train."))

    def evaluation(self, name: str = "test") -> Location:
        """Return the folder of translations and scores of a split, or of a variant of one."""
        return self.path / "eval" / name
