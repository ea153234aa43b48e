"""Read a search space, and turn each of its points into a job."""

import copy
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import SWEEP_FILE
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import flatten
from denoisemt.base.settings.validation import validate
from denoisemt.base.storage.locations import Location, uri_of
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.size import MOST_ROWS, TextSize
from denoisemt.runs.active import describe
from denoisemt.runs.adapting import Choice, check_plugins, left_open
from denoisemt.runs.job import SECTIONS, Job, find_file, merge, read_job, with_values
from denoisemt.sweeps.settings import AXIS_KINDS, Changes, SweepSettings
from denoisemt.sweeps.trial_store import TrialStore
from denoisemt.training.settings import Subset

SpaceSource = str | Location | Mapping[str, Any]

MAX_TRIALS = 2000
# These settings cannot vary between trials. Of `cluster.*`, only `cluster.workers` can.
SHARED = ("run.*", "tracking.*", "cluster.[!w]*")
# Trials that differ only in these settings have losses that can be compared.
SAME_LOSS = ("train.*", "decode.*", "cluster.*", "*.width", "*layers", "*.heads", "*.dropout")


@dataclass(frozen=True)
class Candidate:
    """A candidate is a point in the space. It has one trial per seed."""

    label: str
    variant: str | None
    values: dict[str, Any]  # by axis, after validation has converted them
    job: Job
    subsets: dict[str, Subset]


class Space:
    def __init__(self, source: SpaceSource, overrides: Overrides = ()) -> None:
        own, self._overrides = _split(overrides)
        folder: Location
        if isinstance(source, Mapping):
            self._document, stem, folder = Document.of({"sweep": source}), "sweep", Path()
        else:
            path = find_file(source, "search_spaces", "space")
            self._document, stem, folder = Document.read(path, "sweep"), path.stem, path.parent
        written_job = self._document.tree["sweep"].get("job")
        self._document.override(own)
        if isinstance(axes := self._document.tree["sweep"].get("axes"), dict):
            self._document.tree["sweep"]["axes"] = dict(_flat_axes(axes))
        self.settings = settings = validate(self._document, "sweep", {"sweep": SweepSettings})

        name, beside = settings.name or stem.lstrip("."), folder / settings.job
        overridden = settings.job != written_job
        try:
            path = find_file(settings.job if overridden or not beside.is_file() else beside)
        except InputError as error:
            raise InputError(f"{self._origin('job')}: {error}") from None
        self.job_name = path.stem
        self._base = read_job(path)[0]
        original = flatten(self._base.tree)
        self._apply(self._base, settings.settings, "settings")
        per_job = settings.per_job.get(self.job_name)
        self.note = per_job.note if per_job else ""
        if per_job:
            self._apply(self._base, per_job.settings, f"per_job.{self.job_name}.settings")
        self._base.override({"run.name": f"{name}-{path.stem}" if overridden else name})
        self._base.override(self._overrides)
        self._corpora: dict[object, PreparedCorpus] = {}
        # Measuring the text may download it, so the space is first checked as if it were large.
        large = TextSize(MOST_ROWS, MOST_ROWS, 30)
        self._adopt(Choice(settings.varied, ask_cluster=False, text=large), name)
        if self.choice.allotment:
            self._adopt(Choice(settings.varied), name)
        used = flatten(self.base.tree())
        self.changed = {
            key: used[key]
            for key, value in flatten(self._base.tree).items()
            if key in used
            and str(original.get(key)).lower() != str(value).lower()
            and key not in settings.axes
            and not key.startswith(("run.", "cluster.", "tracking.", "data.root"))
        }

    def _adopt(self, choice: Choice, name: str) -> None:
        """All trials get the base job's defaults, so that they differ only as the space says."""
        self.choice, self.base = choice, merge(self._base, name, choice.fit)
        self._shared = left_open(self.base, self._base)
        self.seeds = self.settings.seeds or (self.base.run.seed,)
        self.metric = self.settings.metric or self._default_metric()
        vars(self).pop("listed", None)
        self._check()

    def _default_metric(self) -> str:
        """Return the score that chooses each trial's model. A resumed sweep keeps its own."""
        folder, known = self.base.folder, _metrics(self.base)
        trained = (any(folder.glob(f"*/{name}/*")) for name in ("model", "checkpoints"))
        if (folder / SWEEP_FILE).exists() and any(trained):
            stored = TrialStore.read(folder)
            if not stored.space["metric"] and stored.metric in known:
                return stored.metric
        score: str = self.base.train.select_by
        if score == "loss":
            same = all(
                any(fnmatch(key, each) for each in SAME_LOSS) for key in self.settings.varied
            )
            score = "negative_loss" if same else "chrf"
        return next((each for each in known if each.endswith(f"/{score}")), known[0])

    @property
    def size(self) -> int:
        """Return the number of trials, if no sample repeats another."""
        settings = self.settings
        cells = prod(len(axis.grid) for axis in settings.axes.values() if axis.grid)
        samples = settings.samples if settings.sampled else 1
        return cells * max(1, len(settings.variants)) * samples * len(self.seeds)

    def candidates(self, sample: Changes) -> list[Candidate]:
        """Return every variant and grid cell, with `sample` on the random axes."""
        axes = self.settings.axes
        cells = product(*(axis.grid or [sample[key]] for key, axis in axes.items()))
        return [
            self._candidate(variant, dict(zip(axes, cell, strict=True)))
            for variant, cell in product(self.settings.variants or [None], cells)
        ]

    @cached_property
    def listed(self) -> list[Candidate]:
        """Return candidates that cover every listed value and bound, to check before training."""
        axes = self.settings.sampled
        first = {key: axis.values[0] for key, axis in axes.items()}
        others = [first | {key: value} for key, axis in axes.items() for value in axis.values[1:]]
        return [each for sample in (first, *others) for each in self.candidates(sample)]

    def corpus(self, job: Job) -> PreparedCorpus:
        """Prepare a job's corpus, once for all trials with the same data and tokenizer."""
        parents = job.train.init_from, job.train.teacher
        key = job.data, job.tokenizer, job.method.name, job.recipe.extras, parents
        if key not in self._corpora:
            self._corpora[key] = job.prepare()
            if len(self._corpora) == 1:
                describe(job, self._corpora[key])
                self.choice.announce(job, self._corpora[key])
        return self._corpora[key]

    def _candidate(self, variant: str | None, values: Changes) -> Candidate:
        document = copy.deepcopy(self._base)
        if variant is not None:
            self._apply(document, self.settings.variants[variant], f"variants.{variant}")
        self._apply(document, values, "axes")
        try:
            job = merge(document, "", shared=self._shared)
            check_plugins(job)
            subsets = {name: self._subset(document, name) for name in self.settings.decodings}
            if self.metric not in (known := _metrics(job)):
                raise InputError(
                    f"{self._origin('metric')}: a sweep chooses on validation scores; "
                    f"the metric must be one of {', '.join(known)}, not {self.metric}"
                )
        except InputError as error:
            place = f"in {self._document.name}, for {_label(variant, values)}"
            raise InputError(f"{error} ({place})") from None
        flat = flatten(job.tree())
        values = {key: flat.get(key, without_credentials(value)) for key, value in values.items()}
        return Candidate(_label(variant, values), variant, values, job, subsets)

    def _subset(self, document: Document, name: str) -> Subset:
        document = copy.deepcopy(document)
        self._apply(document, self.settings.decodings[name], f"decodings.{name}")
        return Subset(self.settings.decoding_lines, merge(document, "", shared=self._shared).decode)

    def _apply(self, document: Document, changes: Changes | None, place: str) -> None:
        for key, value in (changes or {}).items():
            document.override({key: value}, self._origin(f"{place}.{key}"))

    def _origin(self, key: str) -> str:
        return self._document.origin(f"sweep.{key}")

    def _check(self) -> None:
        settings = self.settings
        if self.size > MAX_TRIALS:
            raise InputError(
                f"{self._document.name}: {self.size:,} trials; a sweep has at most {MAX_TRIALS:,}"
            )
        varied = [("axes", key) for key in settings.axes]
        for name, changes in settings.variants.items():
            varied += [(f"variants.{name}", key) for key in flatten(changes or {})]
        for place, key in varied:
            origin = self._origin(f"{place}.{key}")
            if "." not in key or any(fnmatch(key, pattern) for pattern in SHARED):
                raise InputError(
                    f"{origin}: {key} cannot vary between trials"
                    + "; list the seeds under `seeds`" * (key == "run.seed")
                )
            if place != "axes" and key in settings.axes:
                raise InputError(f"{origin}: {key} is an axis too")
        for name, changes in settings.decodings.items():
            for key in (key for key in flatten(changes or {}) if not key.startswith("decode.")):
                raise InputError(
                    f"{self._origin(f'decodings.{name}')}: {key} is not a decode.* key"
                )
        for key in [*settings.axes, *["run.seed"] * bool(settings.seeds)]:
            if self._base.origin(key) == "override" and key in self._base.origins:
                own = "sweep.seeds" if key == "run.seed" else f"sweep.axes.{key}"
                raise InputError(f"the space varies {key}; to change how, write {own}=[...]")
        for seed in self.seeds:
            document = Document().override({"run.seed": seed}, self._origin("seeds"))
            validate(document, "run", SECTIONS)

        labels = [each.label for each in self.listed]
        for label in labels:
            if labels.count(label) > 1:
                raise InputError(f"{self._origin('axes')}: {label} is listed twice")
        if settings.baseline is not None and (settings.sampled or settings.baseline not in labels):
            known = "null, in a random search" if settings.sampled else "; ".join(labels[:20])
            raise InputError(f"{self._origin('baseline')}: the baseline may be {known}")
        if settings.asha and settings.asha.grace_steps >= self.max_steps:
            raise InputError(f"{self._origin('asha')}: grace_steps must be below train.steps")

    @property
    def max_steps(self) -> int:
        return max(each.job.train.steps for each in self.listed)

    def trial_job(self, candidate: Candidate, seed: int, name: str) -> Job:
        run = replace(self.base.run, root=uri_of(self.base.folder), name=name, seed=seed)
        uri = self.base.store.uri
        job = replace(candidate.job, run=run, tracking=replace(self.base.tracking, uri=uri))
        return with_values(job, {"cluster.workers": self.workers(job)})

    def workers(self, job: Job) -> int:
        return job.cluster.workers or self._default_workers

    @cached_property
    def _default_workers(self) -> int:
        return self.choice.workers(self.base)


def _split(overrides: Overrides) -> tuple[Overrides, Overrides]:
    """Split overrides into those of the space (`job`, `sweep.*`) and those of the base job."""
    if isinstance(overrides, Mapping):
        items = {"sweep.job" if key == "job" else key: value for key, value in overrides.items()}
        own = {key: value for key, value in items.items() if key.startswith("sweep.")}
        return own, {key: value for key, value in items.items() if key not in own}
    listed = [overrides] if isinstance(overrides, str) else overrides
    texts = [f"sweep.{each}" if each.startswith("job=") else each for each in listed]
    mine = [each for each in texts if each.startswith("sweep.")]
    return mine, [each for each in texts if each not in mine]


def _flat_axes(axes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the axes by dotted key, also if they are nested. A plain list is a grid."""
    for name, axis in axes.items():
        if isinstance(axis, list | tuple):
            yield prefix + name, {"grid": axis}
        elif not isinstance(axis, Mapping):
            yield prefix + name, {}
        else:
            kinds = {str(kind).replace("-", "_"): values for kind, values in axis.items()}
            if "." in prefix + name and (
                set(kinds) & set(AXIS_KINDS) or "data." not in prefix + name
            ):
                yield prefix + name, kinds
            else:
                yield from _flat_axes(axis, f"{prefix}{name}.")


def _metrics(job: Job) -> list[str]:
    """Return the allowed metrics. An unsupervised job's start with its criterion."""
    data = job.data
    if data.is_unsupervised:
        ways = ["", *(f"{source}-{target}/" for source, target in data.trained_directions)]
        criteria = dict.fromkeys([job.method.criterion, "round_trip"])
        return [f"valid/{way}{criterion}" for criterion in criteria for way in ways]
    pairs = data.validated_directions
    mean = [""] * any(way in data.trained_directions for way in pairs)
    if not pairs:
        raise InputError("a sweep chooses on validation data: give data.parallel valid files")
    ways = mean + [f"{source}-{target}/" for source, target in pairs]
    scores = [f"valid/{way}{score}" for score in ("bleu", "chrf") for way in ways]
    return scores + ["valid/negative_loss"] * len(mean)


def _label(variant: str | None, values: Changes) -> str:
    ends = [key.rpartition(".")[2] for key in values]
    parts = [
        f"{end if ends.count(end) == 1 else key}={as_text(value)}"
        for end, (key, value) in zip(ends, values.items(), strict=True)
    ]
    return ", ".join([variant, *parts] if variant else parts) or "the job"


def as_text(value: Any) -> str:
    plain = isinstance(value, str) and value.isprintable()
    return value if plain else json.dumps(value)
