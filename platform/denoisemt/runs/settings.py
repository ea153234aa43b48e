"""The `run` section of a job."""

from dataclasses import dataclass
from typing import Literal

from denoisemt.base.settings.fields import Section, setting
from denoisemt.base.storage.locations import DEFAULT_ROOT, is_web
from denoisemt.tracking.settings import ARTIFACTS, DATABASE


@dataclass(frozen=True)
class RunSettings(Section):
    name: str | None = setting(None, "The run's folder in `root`. If null, the job file's stem.")
    root: str = setting(DEFAULT_ROOT, "The folder or storage URI that holds runs and their cache.")
    seed: int = setting(1, "Seeds weights, data order, noise and decoding.", ge=0, lt=2**63)
    defaults: Literal["adaptive", "fixed"] = setting(
        "adaptive", "Whether a new run fits the starred keys to its corpus, time and hardware."
    )
    plugins: tuple[str, ...] | str = setting(
        (), "Python files that register models, noise or recipes, from the job file's folder."
    )

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and (not name or name.startswith(".") or set(name) & set("/\\\0")):
            raise ValueError(f"name {name!r} must be a folder's name, with no slash or leading dot")
        if name in (ARTIFACTS, DATABASE):
            raise ValueError(f"name {name} is taken by MLflow's store")
        if is_web(self.root):
            raise ValueError("root must be a folder, or a storage URI such as s3://bucket/runs")
