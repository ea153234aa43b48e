"""A job: defaults, then a job file, then overrides."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import Section, setting
from denoisemt.base.settings.validation import refuse_other_sections, validate
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.locations import (
    DEFAULT_ROOT,
    Location,
    absolute,
    is_web,
    lasting,
    local_cache,
    locate,
)
from denoisemt.base.storage.locks import RunLock
from denoisemt.base.storage.remote import Remote
from denoisemt.cluster.settings import ClusterSettings
from denoisemt.data.preparation import prepare_corpus
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DEMO_ROOT, DataSettings
from denoisemt.data.sharing import corpus_place, publish
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.models.registry import find_method
from denoisemt.tracking.settings import ARTIFACTS, DATABASE, Store, TrackingSettings
from denoisemt.training.fine_tuning import Origin
from denoisemt.training.settings import Plan, TrainSettings

JobSource = str | Location | Mapping[str, Any]

SWEEP_FILE = "sweep.json"


@dataclass(frozen=True)
class RunSettings(Section):
    name: str | None = setting(None, "The run's folder in `root`. If null, the job file's stem.")
    root: str = setting(DEFAULT_ROOT, "The folder or storage URI that holds runs and their cache.")
    seed: int = setting(1, "Seeds weights, data order, noise and decoding.", ge=0, lt=2**63)

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and (not name or name.startswith(".") or set(name) & set("/\\\0")):
            raise ValueError(f"name {name!r} must be a folder's name, with no slash or leading dot")
        if name in (ARTIFACTS, DATABASE):
            raise ValueError(f"name {name} is taken by MLflow's store")
        if is_web(self.root):
            raise ValueError("root must be a folder, or a storage URI such as s3://bucket/runs")


@dataclass(frozen=True)
class Job:
    run: RunSettings
    cluster: ClusterSettings
    tracking: TrackingSettings
    data: DataSettings
    tokenizer: TokenizerSettings
    method: Any
    train: TrainSettings
    decode: Any

    @property
    def root(self) -> Location:
        return locate(self.run.root)

    @property
    def folder(self) -> Location:
        return self.root / str(self.run.name)

    @property
    def store(self) -> Store:
        return self.tracking.store(self.root)

    @property
    def cache(self) -> Path:
        return local_cache(cache_folder(self.root))

    def prepare(self) -> PreparedCorpus:
        origin = Origin(locate(self.train.init_from)) if self.train.init_from else None
        shared = cache_folder(self.root)
        corpus = prepare_corpus(
            self.data,
            origin.vocabulary if origin else self.tokenizer,
            shared,
            self._stored_fingerprints(),
        )
        find_method(self.method.name).prepare(self.data, corpus, self.cache)
        publish(corpus.folder, shared)
        return corpus

    def _stored_fingerprints(self) -> dict[str, str] | None:
        """Return the fingerprints of the run or sweep that this job resumes, if there is one."""
        for record in (RunFolder(self.folder).record, self.folder / SWEEP_FILE):
            # A damaged record is reported when the run is opened.
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
                return dict(json.loads(record.read_bytes())["fingerprints"])
        return None

    def plan(self, corpus: Path, lock: RunLock | None = None) -> Plan:
        shared = corpus_place(cache_folder(self.root), corpus.parent.name)
        return Plan(
            self.folder,
            shared if isinstance(shared, Remote) else corpus,
            self.run.seed,
            self.data,
            self.method,
            self.decode,
            self.train,
            origin=locate(self.train.init_from) if self.train.init_from else None,
            lock=lock,
        )

    def tree(self) -> dict[str, Any]:
        """Every setting as plain data, fit to be stored and shown."""
        tree: dict[str, Any] = without_credentials(asdict(self))
        return tree


def cache_folder(root: Location) -> Location:
    """A sweep's folder is the root of its trials, which share the cache beside it."""
    return (root.parent if (root / SWEEP_FILE).exists() else root) / ".cache"


def bundled(kind: str) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds jobs and spaces inside the package, and a checkout at its top.
    folder = package / kind if (package / kind).is_dir() else package.parents[1] / kind
    return {p.stem: p for p in sorted(folder.glob("*.yaml")) if p.stem != "runtime_env"}


def sections(method_name: object) -> dict[str, type]:
    method = find_method(method_name)
    return {
        "run": RunSettings,
        "cluster": ClusterSettings,
        "tracking": TrackingSettings,
        "data": DataSettings,
        "tokenizer": TokenizerSettings,
        "method": method.Settings,
        "train": TrainSettings,
        "decode": method.DecodeSettings,
    }


def load_job(source: JobSource, overrides: Overrides = ()) -> Job:
    if isinstance(source, Mapping):
        document, stem = Document.of(source), "run"
    else:
        path = find_file(source)
        document, stem = Document.read(path), path.stem
    return job_from(document.override(overrides), stem)


def job_from(document: Document, stem: str) -> Job:
    origin = _origin(document)
    if origin:
        document.set_defaults(origin.defaults())
    method = document.tree.get("method")
    name = method.get("name", "diffusion") if isinstance(method, dict) else "diffusion"
    try:
        kinds = sections(name)
        if origin:
            origin.check_name(name)
    except InputError as error:
        raise InputError(f"{document.origin('method.name')}: {error}") from None
    refuse_other_sections(document, kinds)
    job = Job(**{section: validate(document, section, kinds) for section in kinds})
    chosen = find_method(name)
    chosen.check(job.method, job.decode)
    _check(job, document)
    if job.train.init_from:
        job = _fine_tuning(job, origin, document)
    run = replace(
        job.run, name=job.run.name or stem.lstrip(".") or "run", root=lasting(job.run.root)
    )
    tokenizer = replace(job.tokenizer, kind=job.tokenizer.kind or chosen.tokenizers[0])
    train = replace(job.train, optimizer=job.train.optimizer or chosen.optimizer)
    return replace(job, run=run, tokenizer=tokenizer, train=train, data=anchored(job.data))


def _origin(document: Document) -> Origin | None:
    """None too if the model is gone: a run's own settings must still open then."""
    train = document.tree.get("train")
    run = train.get("init_from") if isinstance(train, dict) else None
    if not (run and isinstance(run, str) and (path := locate(absolute(run))).exists()):
        return None
    try:
        return Origin(path)
    except InputError as error:
        raise InputError(f"{document.origin('train.init_from')}: {error}") from None


def _fine_tuning(job: Job, origin: Origin | None, document: Document) -> Job:
    job = replace(job, train=replace(job.train, init_from=absolute(str(job.train.init_from))))
    if not origin:
        return job
    try:
        origin.check(job.method, {x for each in job.data.entries.values() for x in each.languages})
    except InputError as error:
        raise InputError(f"{document.origin('train.init_from')}: {error}") from None
    return replace(job, tokenizer=origin.tokenizer())


def anchored(data: DataSettings) -> DataSettings:
    return data if data.root == DEMO_ROOT else replace(data, root=absolute(data.root))


def find_file(source: str | Location, folder: str = "jobs", noun: str = "job") -> Location:
    path = locate(source)
    if path.is_file():
        return path
    files = bundled(folder)
    if str(source) not in files:
        name = without_credentials(str(source))
        raise InputError(f"{name} is neither a file nor a bundled {noun} ({', '.join(files)})")
    return files[str(source)]


def _check(job: Job, document: Document) -> None:
    try:
        find_method(job.method.name).check_data(job.method, job.data)
    except InputError as error:
        raise InputError(f"{document.origin('data')}: {error}") from None
    kinds = find_method(job.method.name).tokenizers
    if job.tokenizer.kind not in (None, *kinds):
        origin = document.origin("tokenizer.kind")
        raise InputError(f"{origin}: {job.method.name} needs tokenizer.kind={' or '.join(kinds)}")
    for index, entry in enumerate(() if job.train.init_from else job.data.parallel):
        for language in set(entry.languages) - set(job.data.languages):
            origin = document.origin(f"data.parallel.{index}")
            raise InputError(f"{origin}: {language} is in no corpus that has train files")
    if job.train.batch_size < job.cluster.workers * job.train.accumulation:
        raise InputError(
            f"train.batch_size ({job.train.batch_size}) is over all workers, so it must be at "
            f"least cluster.workers ({job.cluster.workers}) times train.accumulation "
            f"({job.train.accumulation})"
        )
