"""A job is all of a run's settings. `merge` is the one place that puts them together:

defaults < fitted to the corpus < the parent model's < the stored run's < the job file < key=value
"""

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from denoisemt.base import migrate
from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.base.locks import RunLock
from denoisemt.base.plugins import Plugin, load_plugins
from denoisemt.base.run_folder import BASE_JOB_FILE, SWEEP_FILE, RunFolder
from denoisemt.base.settings.document import Document, Overrides
from denoisemt.base.settings.fields import flatten
from denoisemt.base.settings.validation import refuse_other_sections, validate
from denoisemt.base.storage.locations import Location, absolute, lasting, local_cache, locate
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
from denoisemt.models.layers.search import decoding_defaults
from denoisemt.models.layers.transformer import TransformerSettings
from denoisemt.models.registry import SPAN_NOISE, method_title
from denoisemt.runs.inputs import PARENT, TEACHER, input_model, kept_copy
from denoisemt.runs.relocation import relocated
from denoisemt.runs.settings import RunSettings
from denoisemt.tracking.settings import Store, TrackingSettings
from denoisemt.training import checkpoints
from denoisemt.training.fine_tuning import ParentModel
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.recipes.registry import CHOOSING, find_method, other_choices
from denoisemt.training.recipes.supervised import Supervised
from denoisemt.training.settings import Plan, TrainSettings
from denoisemt.training.teacher import Teacher, check_teacher, teacher_digest

JobSource = str | Location | Mapping[str, Any]
Values = Mapping[str, Any]  # by dotted key
# Given a job and the keys that are already decided, it returns values for some of the others.
Fit = Callable[["Job", Collection[str]], Values]

SECTIONS: dict[str, type] = {
    "run": RunSettings,
    "cluster": ClusterSettings,
    "tracking": TrackingSettings,
    "data": DataSettings,
    "tokenizer": TokenizerSettings,
    "train": TrainSettings,
}
# A job says each time where it runs and what it reads. A resumed run inherits all other keys.
NOT_INHERITED = ("run.", "cluster.", "tracking.", "data.root", "data.parallel", "data.monolingual")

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
        return find_method(vars(self.method)).recipe(self.method, self.data)

    @cached_property
    def plugins(self) -> tuple[Plugin, ...]:
        return load_plugins(self.run.plugins)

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
            self.plugins,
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
        """If the teacher is gone, the run's record still finds its cached translations."""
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


def sections(method: Mapping[str, Any]) -> dict[str, type]:
    """Return the class of each section of a job that has this `method` section."""
    classes = find_method(method)
    return SECTIONS | {"method": classes.Settings, "decode": classes.model.DecodeSettings}


def read_job(source: JobSource, overrides: Overrides = ()) -> tuple[Document, str]:
    """Return the settings that the user gave, and the run's default name."""
    if isinstance(source, Mapping):
        return Document.of(migrate.job(source)).override(overrides), "run"
    path = find_file(source)
    document = relocated(Document.read(path), path)
    document.tree = migrate.job(document.tree)
    if (files := flatten(document.tree).get("run.plugins")) and isinstance(path, Path):
        listed = files if isinstance(files, list) else [files]
        beside = [str(path.parent / Path(str(each)).expanduser()) for each in listed]
        document.override({"run.plugins": beside}, document.origin("run.plugins"))
    return document.override(overrides), path.stem


def load_job(source: JobSource, overrides: Overrides = ()) -> Job:
    """Return a job without measuring its text. `runs.adapting` fits a new run's settings to it."""
    return merge(*read_job(source, overrides))


def stored_job(path: Location) -> Job:
    """Return a stored run's job, without running its plug-ins."""
    document, stem = read_job(path, {"run.plugins": []})
    return merge(document, stem, shared={})


def stored_section(path: Location, name: str, overrides: Overrides = ()) -> Any:
    """Return one of `SECTIONS` of a stored run. That needs neither its model nor its plug-ins."""
    document = read_job(path, overrides)[0]
    refuse_other_sections(document, sections({}))
    section: Any = validate(document, name, SECTIONS)
    return with_absolute_root(section) if isinstance(section, DataSettings) else section


def merge(
    document: Document, stem: str, fit: Fit | None = None, *, shared: Values | None = None
) -> Job:
    """Return the job that a document describes. Only a new run is fitted, and only with `fit`.

    A sweep's trial has the `shared` values of its base job in place of fitted and stored ones.
    """
    run, document = _run_settings(document, stem), _without_replaced_choices(document)
    folder, given = locate(run.root) / str(run.name), flatten(document.tree)
    stored, parent = _stored_settings(folder), _parent(document, folder)
    resumed = inherited(stored) if shared is None else {}
    if given.get("method.name", stored.get("method.name")) != stored.get("method.name"):
        resumed = {}  # `open_record` refuses the job, and says why.
    shared = {} if shared is None else {**migrate.open_choices(stored), **shared}
    below = {**shared, **(parent.defaults() if parent else {}), **resumed}

    method, kinds = _choose_method(document, below, parent, run)
    known = {f"{name}.{each.name}" for name, kind in kinds.items() for each in fields(kind)}
    below = {key: value for key, value in (below | method).items() if key in known}
    document = document.over(_suited(below, given))
    refuse_other_sections(document, kinds)
    own: dict[str, Any] = {x: validate(document, x, kinds, lambda: _choices(method)) for x in kinds}
    job = _completed(replace(Job(**own), run=run), given, stored, parent, document)
    if fit and not resumed and run.defaults != "fixed":
        tokenizer = ["tokenizer.vocab_size"] * bool(parent)
        job = with_values(job, fit(job, {*given, *below, *tokenizer}))
    return job


def inherited(settings: Values) -> dict[str, Any]:
    """Return the settings that a job may leave to the run or the sweep that it belongs to."""
    named = (*NOT_INHERITED, PARENT, TEACHER)
    return {key: value for key, value in settings.items() if not key.startswith(named)}


def with_values(job: Job, values: Values) -> Job:
    changes = Document().over(values).tree
    return replace(job, **{name: replace(getattr(job, name), **x) for name, x in changes.items()})


def _run_settings(document: Document, stem: str) -> RunSettings:
    """The plug-ins run here, as the other sections may have their keys."""
    run: RunSettings = validate(document, "run", sections({}))
    plugins = tuple(each.path for each in load_plugins(run.plugins))
    name = run.name or stem.lstrip(".") or "run"
    return replace(run, name=name, root=lasting(run.root), plugins=plugins)


def _stored_settings(folder: Location) -> dict[str, Any]:
    """Return the settings of the run or the sweep in a folder, if it has begun to train."""
    for path, prefix in ((RunFolder(folder).config, ""), (folder / BASE_JOB_FILE, "*/")):
        if path.exists() and any(folder.glob(f"{prefix}checkpoints/step-*")):
            return flatten(migrate.job(Document.read(path).tree))
    return {}


def _method_choice(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the tree's `method` settings that choose a model."""
    values = flatten(tree)
    return {key: values[f"method.{key}"] for key in CHOOSING if f"method.{key}" in values}


def _choose_method(
    document: Document, below: Values, parent: ParentModel | None, run: RunSettings
) -> tuple[dict[str, Any], dict[str, type]]:
    """Return the values that choose the model, by dotted key, and the sections that it has."""
    method = _method_choice(document.over(below).tree)
    is_open = method.get("name", "diffusion") == "diffusion" and method.keys() <= {"name"}
    if is_open and run.defaults != "fixed":
        data: DataSettings = validate(document, "data", sections(method))
        trained = {*map(frozenset, data.trained_pairs)}
        if trained and not trained.issuperset(map(frozenset, combinations(data.languages, 2))):
            method["noise"] = SPAN_NOISE  # Spans can be far better on a pair that has no data.
    try:
        if parent:
            parent.check_choice(method)
        return flatten(method, "method."), sections(method)
    except InputError as error:
        given = _method_choice(document.tree)
        faulty = next((key for key in given if str(method[key]) in str(error)), "name")
        raise InputError(f"{document.origin(f'method.{faulty}')}: {error}") from None


def _choices(method: Values) -> Iterator[tuple[str, dict[str, type]]]:
    current = Document().over(method).tree.get("method", {})
    for choice in other_choices():
        text = " and ".join(f"method.{key}={value}" for key, value in choice.items())
        yield text, sections(current | choice)


def _without_replaced_choices(document: Document) -> Document:
    """Drop a job file's choice of model where an override, such as `method.name`, replaces it."""
    method = _method_choice(document.tree)
    own = {name for name in method if document.origin(f"method.{name}").startswith(document.name)}
    if own == method.keys():
        return document
    if "length" in method.keys() - own and "noise" in own and method["noise"] == SPAN_NOISE:
        stale = {"noise"}
    else:
        try:
            stale = own - {each.name for each in fields(find_method(method).Settings)}
        except InputError:  # `_choose_method` reports it, with its place.
            return document
    kept = {key: value for key, value in document.tree["method"].items() if key not in stale}
    return replace(document, tree=document.tree | {"method": kept})


def _suited(below: Values, given: Values) -> dict[str, Any]:
    """Drop the values that were chosen for another job, and would conflict with this one."""
    values = decoding_defaults(below, given)
    layers = str(given.get("method.layers", ""))
    if layers.isdecimal() and int(values.get("method.decoder_layers") or 0) >= 2 * int(layers):
        values.pop("method.decoder_layers", None)
    if "recurrent" in (values.get("method.name"), values.get("method.model")):
        values.pop("train.share_spelling", None)
    return values


def _completed(
    job: Job, given: Values, stored: Values, parent: ParentModel | None, document: Document
) -> Job:
    """Check the sections against each other, and fill in the values that follow from others."""
    lengths = {"data.max_length": job.data.max_length, "method.max_length": job.method.max_length}
    if any(stored.get(key) != str(value) for key, value in lengths.items()):
        job = _with_longest_sentence(job, given, parent)
    model = find_method(vars(job.method)).model
    model.check(job.method, job.decode)
    _check(job, document)
    if job.train.init_from:
        job = _fine_tuning(job, parent, document)
    values = {
        "tokenizer.kind": job.tokenizer.kind or "lossless",
        "train.optimizer": job.train.optimizer or model.optimizer,
        "train.teacher": job.train.teacher and absolute(job.train.teacher),
    }
    return with_values(replace(job, data=with_absolute_root(job.data)), values)


def _with_longest_sentence(job: Job, given: Collection[str], parent: ParentModel | None) -> Job:
    """Decide both `max_length` keys, so that the model can take whole every pair that is kept.

    A key that the job leaves out follows the other. Only the paper's fixed length cuts sentences.
    """
    kept, model = job.data.max_length, job.method.max_length
    if parent and "method.max_length" not in given:
        model = parent.method.max_length
    if "data.max_length" not in given:
        kept = max(kept, model)
    elif "method.max_length" not in given and (not parent or parent.method.takes_any_length):
        most = ModelSettings.__dataclass_fields__["max_length"].metadata["le"]
        model = min(max(kept, model), most)
    kept = kept if job.method.cuts_sentences else min(kept, model)
    return with_values(job, {"data.max_length": kept, "method.max_length": model})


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
    passes = (job.cluster.workers or 1) * job.train.accumulation
    if not job.train.batch_tokens and job.train.batch_size < passes:
        raise InputError(
            f"train.batch_size ({job.train.batch_size}) is over all workers, so it must be at "
            f"least cluster.workers ({job.cluster.workers or 1}) times train.accumulation "
            f"({job.train.accumulation})"
        )
