"""The public API. Each function imports what it needs, so importing the package is fast.

`overrides` is a list of `key=value` strings, or a mapping from dotted keys to values.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denoisemt.base.errors import InputError
from denoisemt.base.plugins import PluginFiles, load_plugins
from denoisemt.base.run_folder import SWEEP_FILE
from denoisemt.base.storage.locations import Location, locate

if TYPE_CHECKING:
    from denoisemt.evaluation.metrics import Scores, SentenceScores
    from denoisemt.evaluation.results import DirectionScores
    from denoisemt.evaluation.significance import Comparison
    from denoisemt.runs.training import Run
    from denoisemt.sweeps.report import Report
    from denoisemt.sweeps.reproduction import Reproduction
    from denoisemt.sweeps.running import Sweep
    from denoisemt.translation.translator import Translator

Overrides = Mapping[str, Any] | Sequence[str]
Lines = str | Path | Iterable[str]


def train(job: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> Run:
    """Train on Ray Train, score the test sets and record it in MLflow. Called again, it resumes.

    `job` is a YAML file, a bundled job's name, or a mapping of sections.
    """
    from denoisemt.runs.training import train_job

    return train_job(job, overrides)


def prepare(job: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> list[dict[str, Any]]:
    """Read, clean and tokenize only. Returns, and logs to MLflow, counts by corpus and split."""
    from denoisemt.runs.adapting import adapted_job
    from denoisemt.runs.preparing import prepare_job

    return prepare_job(adapted_job(job, overrides, ask_cluster=False)[0])


def load(
    run: str | Location,
    overrides: Overrides = (),
    *,
    device: str = "auto",
    precision: str = "float32",
    plugins: PluginFiles = (),
) -> Translator:
    """Open a run, a model or a sweep's best trial. `decode.*` and `run.seed` may be overridden.

    A `precision` of `bfloat16` or `int8` translates faster, and a little differently. `plugins`
    are the Python files that define the model or its noise, if those are not built in.
    """
    from denoisemt.runs.stored import load_model
    from denoisemt.translation.model_folder import ModelFolder
    from denoisemt.translation.precision import at_precision
    from denoisemt.translation.translator import Translator

    load_plugins(plugins)
    trained = load_model(ModelFolder.find(_locate_run(run)), overrides, device)
    return Translator(at_precision(trained, precision))


def evaluate(
    run: str | Location,
    overrides: Overrides = (),
    *,
    split: str = "test",
    shuffle_sources: bool = False,
    via: str | None = None,
    device: str = "auto",
    plugins: PluginFiles = (),
) -> list[DirectionScores]:
    """Score a model in every direction of `split`. `data.*` may be overridden too.

    With `via`, score only the directions between other languages, translated through that one.
    """
    from denoisemt.runs.evaluation import evaluate_model, known_split

    load_plugins(plugins)
    folder, known = _locate_run(run), known_split(split)
    return evaluate_model(folder, known, overrides, shuffle_sources, via, device).scores


def score(
    hypotheses: Lines,
    references: Lines,
    *more: Lines,
    language: str = "",
    tokenize: str | None = None,
    uncased: bool = False,
) -> Scores:
    """Score the text as given, with sacreBLEU's defaults. Each side is a file, or its lines.

    `more` are further references. The text's `language`, or else its script, picks sacreBLEU's
    tokenizer unless `tokenize` names one. `uncased` first removes case and accents from both sides
    and splits their punctuation, as the diffusion paper does.
    """
    from denoisemt.evaluation.files import read_aligned
    from denoisemt.evaluation.metrics import standard_scores

    lines = read_aligned(hypotheses, [references, *more])
    return standard_scores(*lines, language=language, tokenize=tokenize, uncased=uncased)


def score_sentences(
    hypotheses: Lines, references: Lines, *more: Lines, **options: Any
) -> list[SentenceScores]:
    """Return each line's SacreBLEU and chrF. The arguments are those of `score`."""
    from denoisemt.evaluation.files import read_aligned
    from denoisemt.evaluation.metrics import sentence_scores

    return sentence_scores(*read_aligned(hypotheses, [references, *more]), **options)


def sweep(space: str | Path | Mapping[str, Any], overrides: Overrides = ()) -> Sweep:
    """Run a search space's trials on Ray Tune, and report on them. Called again, it resumes.

    `space` is a YAML file, a bundled space's name, or a mapping. `job` and `sweep.*` override the
    space, and other keys its base job.
    """
    from denoisemt.sweeps.running import run_sweep
    from denoisemt.sweeps.space import Space

    return run_sweep(Space(space, overrides))


def report(
    sweep: str | Location, *more: str | Location, output: str | Location | None = None
) -> Report:
    """Write a sweep's tables and plots, in its `report/` or in `output`.

    Given ordinary runs instead, tabulate their test scores, and write files only in `output`.
    """
    from denoisemt.sweeps.report import make_report

    return make_report([*map(locate, (sweep, *more))], locate(output) if output else None)


def reproduce(
    scale: str, overrides: Overrides = (), *, tables: Sequence[str] = (), seeds: int = 0
) -> Reproduction:
    """Return the papers' tables with our scores in them, after training whatever is missing.

    `tables` names some of them. `seeds` sets the number of seeds of every job and sweep.
    """
    from denoisemt.sweeps import reproduction

    return reproduction.reproduce(scale, tables, overrides, seeds)


def compare(
    first: str | Location,
    second: str | Location,
    overrides: Overrides = (),
    *,
    split: str = "test",
    reference: str | Path | Sequence[str | Path] = (),
    language: str = "",
    tokenize: str | None = None,
    show: int = 0,
) -> Comparison:
    """Run a paired bootstrap for each direction and metric. `data.*` can locate moved data.

    With one or more `reference` files, `first` and `second` are files of translations, not runs,
    and `language` and `tokenize` are as in `score`. The result's `lines` are the `show` lines on
    which each most beats the other.
    """
    from denoisemt.evaluation.files import read_aligned
    from denoisemt.evaluation.significance import Output, compare_outputs

    if references := [reference] if isinstance(reference, str | Path) else reference:
        if overrides or split != "test":
            raise InputError("overrides and --set are for runs; with --reference, leave them out")
        files = [Path(str(each)).expanduser() for each in (first, second, *references)]
        texts = [read_aligned(file, files[2:]) for file in files[:2]]
        outputs = [Output(lines, targets, True, language, tokenize) for lines, *targets in texts]
        return compare_outputs({language: outputs}, show)
    if language or tokenize:
        raise InputError("--language and --tokenize are for files, and need --reference")
    from denoisemt.runs.comparison import paired_outputs

    pairs = paired_outputs(_locate_run(first), _locate_run(second), split, overrides)
    return compare_outputs(pairs, show)


def ui(root: str | Path = "runs", *, uri: str | None = None, port: int = 5000) -> None:
    """Print the link to MLflow's UI, and serve it on this machine until interrupted."""
    from denoisemt.tracking.settings import TrackingSettings, sqlite_path
    from denoisemt.tracking.ui import serve

    resolved = TrackingSettings(uri).store(locate(root)).uri
    if (database := sqlite_path(resolved)) and not database.is_file():
        raise InputError(f"{database} does not exist: train a job first, or name its run.root")
    serve(resolved, port, lambda link: print(link, flush=True))


def _locate_run(run: str | Location) -> Location:
    """A sweep's folder stands for its best trial."""
    from denoisemt.sweeps.trial_store import best_trial

    folder = locate(run)
    return best_trial(folder) if (folder / SWEEP_FILE).exists() else folder
