"""The keys of a search space."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from denoisemt.base.settings.fields import Section, flatten, setting
from denoisemt.sweeps.published import Published, find_published

Changes = dict[str, Any]  # values of a job's settings, by dotted key


@dataclass(frozen=True)
class Axis(Section):
    grid: tuple[Any, ...] | None = None
    choice: tuple[Any, ...] | None = None
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, kind) is not None for kind in AXIS_KINDS) != 1 or not self.values:
            raise ValueError(f"needs a list of values, or one of {', '.join(AXIS_KINDS)}")
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            raise ValueError("needs [lowest, highest], with the first below the second")
        if self.log_uniform and self.log_uniform[0] <= 0:
            raise ValueError("log_uniform needs bounds above 0")

    @property
    def bounds(self) -> tuple[float, float] | None:
        return self.uniform or self.log_uniform

    @property
    def values(self) -> tuple[Any, ...]:
        """Return the values that the space lists, or the two bounds."""
        return self.grid or self.choice or self.bounds or ()


AXIS_KINDS = tuple(each.name for each in fields(Axis))


@dataclass(frozen=True)
class Asha(Section):
    grace_steps: int = setting(1, "No trial is stopped before this step.", ge=1)
    reduction_factor: float = setting(3.0, "One trial in this many passes each rung.", ge=1.5)


@dataclass(frozen=True)
class PerJob(Section):
    settings: Changes = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class SweepSettings(Section):
    job: str = setting("", "The base job: a bundled one, or a path from the space's folder.")
    name: str | None = setting(None, "The sweep's folder in `run.root`. If null, the file's stem.")
    settings: Changes = setting({}, "Changes to the base job, also if `job=` replaces it.")
    per_job: dict[str, PerJob] = setting(
        {}, "More `settings`, and a `note` for the report, by the base job's name."
    )
    axes: dict[str, Axis] = setting({}, "What varies, by dotted key.")
    variants: dict[str, Changes | None] = setting({}, "Named sets of changes.")
    seeds: tuple[int, ...] = setting(
        (), "A candidate has one trial per seed. If empty, the job's seed."
    )
    metric: str | None = setting(
        None, "What is maximised. If null, the score by which the job chooses its model."
    )
    search: Literal["grid", "random", "optuna"] | None = setting(
        None, "If null, `random` when any axis is sampled, else `grid`."
    )
    samples: int = setting(10, "The number of samples, for `random` and `optuna`.", ge=1)
    asha: Asha | None = setting(None, "Stop poor trials early: `grace_steps`, `reduction_factor`.")
    max_concurrent: int | None = setting(
        None, "The most trials at once. If null, as many as fit on the cluster.", ge=1
    )
    baseline: str | None = setting(
        None, "The candidate to test the others against. If null, the first."
    )
    decodings: dict[str, Changes | None] = setting(
        {}, "Named changes to `decode.*`, each scored on the first lines of the test sets."
    )
    decoding_lines: int = setting(
        100, "The number of lines that `decodings` score, per direction.", ge=1
    )
    published: str | Published | None = setting(
        None, "A paper's figures, or the name of a bundled table, to print beside the sweep's."
    )

    def __post_init__(self) -> None:
        if not self.job:
            raise ValueError("names no job; add a line such as `job: multi30k-diffusion`")
        if not (self.axes or self.variants or self.seeds):
            raise ValueError("varies nothing; give it axes, variants or seeds")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("has a seed twice; list each once")
        for name in (*self.variants, *self.decodings):
            if not (name.strip() and name.isprintable() and len(name) <= 100):
                raise ValueError(f"{name!r} is not a valid name: use 1 to 100 printable characters")
        if isinstance(self.published, str):
            find_published(self.published)
        if "test" in self.decodings:
            raise ValueError("a decoding cannot be named test, which names the whole test set")
        search = self.search or ("random" if self.sampled else "grid")
        if search == "grid" and self.sampled:
            raise ValueError(f"search=grid cannot sample {next(iter(self.sampled))}; list values")
        if search != "grid" and not self.sampled:
            raise ValueError(f"search={search} needs an axis of choice, uniform or log_uniform")
        if search == "optuna" and (self.variants or len(self.sampled) < len(self.axes)):
            raise ValueError("search=optuna takes no variants and no grid; write {choice: [...]}")
        object.__setattr__(self, "search", search)

    @property
    def sampled(self) -> dict[str, Axis]:
        return {key: axis for key, axis in self.axes.items() if not axis.grid}

    @property
    def varied(self) -> list[str]:
        """Return the keys that the axes and the variants set."""
        changed = [key for changes in self.variants.values() for key in flatten(changes or {})]
        return [*dict.fromkeys([*self.axes, *changed])]
