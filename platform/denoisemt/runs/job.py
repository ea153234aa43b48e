"""A job is all of a run's settings: the defaults, then the job file, then any overrides."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import SWEEP_FILE, RunFolder
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import flatten
from denoisemt.base.settings.validation import refuse_other_sections, validate
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.base.storage.locations import Location, absolute, lasting, local_cache, locate
from denoisemt.base.storage.locks import RunLock
from denoisemt.base.storage.remote import Remote
from denoisemt.cluster.settings import ClusterSettings
from denoisemt.data.counts import cut_texts
from denoisemt.data.portable import portable
from denoisemt.data.preparation import prepare_corpus
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.settings import DEMO_ROOT, DataSettings
from denoisemt.data.sharing import corpus_place, publish
from denoisemt.data.sources import cache_key
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.models.base import ModelSettings
from denoisemt.models.layers.transformer import TransformerSettings
from denoisemt.models.registry import method_title
from denoisemt.runs.designs import design_defaults
from denoisemt.runs.inputs import PARENT, TEACHER, input_model, kept_copy
from denoisemt.runs.relocation import relocated
from denoisemt.runs.settings import RunSettings
from denoisemt.tracking.settings import Store, TrackingSettings
from denoisemt.training import checkpoints
from denoisemt.training.fine_tuning import ParentModel
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.recipes.registry import classes_of, find_method, methods
from denoisemt.training.recipes.supervised import Supervised
from denoisemt.training.settings import Plan, TrainSettings
from denoisemt.training.teacher import Teacher, check_teacher, teacher_digest

JobSource = str | Location | Mapping[str, Any]

log = logging.getLogger(__name__)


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

    @property
    def recipe(self) -> Recipe:
        return classes_of(self.method).recipe(self.method, self.data)

    def inputs(self) -> dict[str, Location]:
        """Return where the parent and the teacher are read from, by key, if the job names them."""
        named = {PARENT: self.train.init_from, TEACHER: self.train.teacher}
        return {key: input_model(self.folder, key, run) for key, run in named.items() if run}

    def prepare(self) -> PreparedCorpus:
        inputs = self.inputs()
        parent = ParentModel(inputs[PARENT]) if PARENT in inputs else None
        if TEACHER in inputs and not checkpoints.listed(self.folder):
            lossless = self.tokenizer.kind == "lossless"
            try:
                check_teacher(inputs[TEACHER], self.data, lossless=lossless)
            except InputError as error:
                raise InputError(f"train.teacher: {error}") from None
        shared = cache_folder(self.root)
        corpus = prepare_corpus(
            self.data,
            parent.vocabulary if parent else self.tokenizer,
            shared,
            self.stored_fingerprints(),
            self.recipe.extras,
        )
        for text in cut_texts(corpus, self.method.max_length):
            log.warning("%s", text)
        self.recipe.prepare(corpus, self.cache)
        publish(corpus.folder, shared)
        return corpus

    def stored_fingerprints(self) -> dict[str, str] | None:
        """Return the fingerprints of the run or sweep that this job resumes, if there is one."""
        for record in (
            RunFolder(self.folder).record,
            self.folder / SWEEP_FILE,
            self.root / SWEEP_FILE,
        ):
            # A damaged record is reported when the run is opened.
            with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
                return dict(json.loads(record.read_bytes())["fingerprints"])
        return None

    def plan(self, corpus: Path, lock: RunLock | None = None) -> Plan:
        shared = corpus_place(cache_folder(self.root), corpus.parent.name)
        # A worker may be started again at any time, so it reads the copies from the first step.
        inputs = {key: kept_copy(self.folder, key) or run for key, run in self.inputs().items()}
        teacher = None
        if TEACHER in inputs:
            key = cache_key(corpus.parent.name, self.teacher_digest(), self.method.max_length)
            teacher = Teacher(inputs[TEACHER], cache_folder(self.root) / "distilled" / key)
        return Plan(
            self.folder,
            shared if isinstance(shared, Remote) else corpus,
            self.run.seed,
            self.data,
            self.method,
            self.decode,
            self.train,
            portable(self.data),
            parent=inputs.get(PARENT),
            teacher=teacher,
            lock=lock,
        )

    def teacher_digest(self) -> str:
        """An earlier release's run has no copy, but its record still finds the cached targets."""
        run, stored = self.inputs()[TEACHER], self.stored_fingerprints() or {}
        return stored[TEACHER] if TEACHER in stored and not run.exists() else teacher_digest(run)

    @property
    def title(self) -> str:
        return method_title(vars(self.method))

    def tree(self) -> dict[str, Any]:
        """Return every setting as plain data, without credentials."""
        tree: dict[str, Any] = without_credentials(asdict(self))
        return tree


def cache_folder(root: Location) -> Location:
    """Return a root's cache. A sweep's folder is its trials' root, and uses the cache beside it."""
    return (root.parent if (root / SWEEP_FILE).exists() else root) / ".cache"


def bundled(kind: str) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds jobs and spaces inside the package, and a checkout at its top.
    folder = package / kind if (package / kind).is_dir() else package.parents[1] / kind
    return {p.stem: p for p in sorted(folder.glob("*.yaml")) if p.stem != "runtime_env"}


def sections(method_name: object, model: object = None) -> dict[str, type]:
    method = find_method(method_name, model)
    return {
        "run": RunSettings,
        "cluster": ClusterSettings,
        "tracking": TrackingSettings,
        "data": DataSettings,
        "tokenizer": TokenizerSettings,
        "method": method.Settings,
        "train": TrainSettings,
        "decode": method.model.DecodeSettings,
    }


def _sections_by_method() -> dict[str, dict[str, type]]:
    return {name: sections(name) for name in methods()}


def read_job(source: JobSource, overrides: Overrides = ()) -> tuple[Document, str]:
    """Return the settings that the user gave, and the run's default name."""
    if isinstance(source, Mapping):
        return Document.of(source).override(overrides), "run"
    path = find_file(source)
    return relocated(Document.read(path), path).override(overrides), path.stem


def load_job(source: JobSource, overrides: Overrides = ()) -> Job:
    """Return the job with fixed defaults. `runs.adapting` fits them to a new run."""
    return job_from(*read_job(source, overrides))


def job_from(document: Document, stem: str) -> Job:
    run: RunSettings = validate(document, "run", sections("diffusion"))
    run = replace(run, name=run.name or stem.lstrip(".") or "run", root=lasting(run.root))
    parent = _parent(document, locate(run.root) / str(run.name))
    if parent:
        document.set_defaults(parent.defaults(document.tree))
    document = _with_design(document)
    given = flatten(document.tree)
    name = given.get("method.name", "diffusion")
    try:
        kinds = sections(name, given.get("method.model"))
        if parent:
            parent.check_name(name)
    except InputError as error:
        raise InputError(f"{document.origin('method.name')}: {error}") from None
    refuse_other_sections(document, kinds)
    job = Job(**{each: validate(document, each, kinds, _sections_by_method) for each in kinds})
    job = _with_longest_sentence(replace(job, run=run), given, parent)
    model = classes_of(job.method).model
    model.check(job.method, job.decode)
    _check(job, document)
    if job.train.init_from:
        job = _fine_tuning(job, parent, document)
    tokenizer = replace(job.tokenizer, kind=job.tokenizer.kind or job.recipe.default_tokenizer)
    teacher = job.train.teacher and absolute(job.train.teacher)
    train = replace(job.train, optimizer=job.train.optimizer or model.optimizer, teacher=teacher)
    return replace(job, tokenizer=tokenizer, train=train, data=with_absolute_root(job.data))


def _with_longest_sentence(job: Job, given: Collection[str], parent: ParentModel | None) -> Job:
    """Decide both `max_length` keys, so that the model can take whole every pair that is kept.

    A key that the job leaves out follows the other. Only the paper's fixed length cuts sentences.
    """
    kept, model = job.data.max_length, job.method.max_length
    if parent and "method.max_length" not in given:
        model = parent.max_length
    # Runs that started before version 3 of the cleaning rules cut their sentences, and still do.
    stored = job.stored_fingerprints() if kept != model else None
    if stored is None or int(stored.get("cleaning", 1)) >= 3:
        cuts = getattr(job.method, "length", None) == "fixed"
        if "data.max_length" not in given:
            kept = max(kept, model)
        elif "method.max_length" not in given and (not parent or parent.takes_any_length):
            most = ModelSettings.__dataclass_fields__["max_length"].metadata["le"]
            model = min(max(kept, model), most)
        kept = kept if cuts else min(kept, model)
    data, method = replace(job.data, max_length=kept), replace(job.method, max_length=model)
    return replace(job, data=data, method=method)


def _with_design(document: Document) -> Document:
    given = flatten(document.tree)
    if given.get("run.defaults") == "fixed":
        return document
    document, name = (
        replace(document, tree=dict(document.tree)),
        given.get("method.name", "diffusion"),
    )
    document.set_defaults({"method": design_defaults(name, given)})
    if name == "unsupervised" and flatten(document.tree).get("method.model") == "diffusion":
        document.set_defaults({"method": design_defaults("diffusion", given)})
    return document


def _parent(document: Document, folder: Location) -> ParentModel | None:
    """Return the model to fine-tune. If it was deleted the job must still load, so return None."""
    train = document.tree.get("train")
    run = train.get("init_from") if isinstance(train, dict) else None
    if not (run and isinstance(run, str)):
        return None
    if not (path := input_model(folder, PARENT, absolute(run))).exists():
        return None
    try:
        return ParentModel(path)
    except InputError as error:
        raise InputError(f"{document.origin('train.init_from')}: {error}") from None


def _fine_tuning(job: Job, parent: ParentModel | None, document: Document) -> Job:
    job = replace(job, train=replace(job.train, init_from=absolute(str(job.train.init_from))))
    if not parent:
        return job
    try:
        parent.check(job.method)
    except InputError as error:
        raise InputError(f"{document.origin('train.init_from')}: {error}") from None
    _check_languages(job, document, parent.vocabulary.languages)
    return replace(job, tokenizer=parent.tokenizer())


def with_absolute_root(data: DataSettings) -> DataSettings:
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


def _check_languages(job: Job, document: Document, inherited: Sequence[str]) -> None:
    for index, entry in enumerate(job.data.parallel):
        for language in set(entry.languages) - {*job.data.languages, *inherited}:
            origin = document.origin(f"data.parallel.{index}")
            raise InputError(f"{origin}: {language} is in no corpus that has train files")


def _check(job: Job, document: Document) -> None:
    try:
        job.recipe.check()
    except InputError as error:
        raise InputError(f"{document.origin('data')}: {error}") from None
    if not job.train.init_from:
        _check_languages(job, document, ())
    if job.train.teacher and not isinstance(job.recipe, Supervised):
        origin = document.origin("train.teacher")
        raise InputError(f"{origin}: train.teacher is for diffusion and autoregressive")
    if job.data.is_unsupervised and job.train.select_by != "bleu":
        raise InputError(
            f"{document.origin('train.select_by')}: without parallel text the model is chosen by "
            "method.criterion; leave train.select_by out"
        )
    if job.train.share_spelling and not isinstance(job.method, TransformerSettings):
        origin = document.origin("train.share_spelling")
        raise InputError(f"{origin}: train.share_spelling is for diffusion and autoregressive")
    passes = job.cluster.workers * job.train.accumulation
    if not job.train.batch_tokens and job.train.batch_size < passes:
        raise InputError(
            f"train.batch_size ({job.train.batch_size}) is over all workers, so it must be at "
            f"least cluster.workers ({job.cluster.workers}) times train.accumulation "
            f"({job.train.accumulation})"
        )
