"""Log a finished run's scores, model, files and tables to MLflow."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import pandas

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import local_copy, write_text
from denoisemt.base.storage.locations import Location
from denoisemt.data.heldout import Direction
from denoisemt.evaluation import tables
from denoisemt.evaluation.results import Results
from denoisemt.evaluation.scoring import read_output
from denoisemt.models.registry import method_title
from denoisemt.training.history import Record
from denoisemt.training.iterations import iterations_frame, iterations_markdown
from denoisemt.translation.batches import BATCH_SIZE
from denoisemt.translation.model_folder import ModelFolder

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

# What serving a model imports. denoisemt is not on PyPI, so the model carries its code.
REQUIREMENTS = ("mlflow-skinny", "numpy", "pandas", "safetensors", "tokenizers", "torch")
# A browser loads the table of sentences whole, for each run that it compares.
MAX_SENTENCES = 3000
MAX_CHARACTERS = 1000
# MLflow's Compare page plots the metric that a run logged first. So a run starts with this one, as
# NaN, and it becomes `test/sacrebleu` at the end.
HEADLINE = "SacreBLEU"


def log_results(
    folder: RunFolder,
    results: Results,
    directions: Sequence[Direction],
    records: Sequence[Record],
    client: "MlflowClient",
    run: "Run",
) -> None:
    """Log everything. A local file that is damaged or unreadable raises `InputError`."""
    _log_model(folder, results, records, client, run)
    with tempfile.TemporaryDirectory() as scratch:
        copy = RunFolder(Path(scratch))
        write_text(copy.config, folder.config.read_text(encoding="utf-8"))
        copy_folder(folder.lexicon, Path(scratch, "lexicon"))
        copy_folder(folder.evaluation(), Path(scratch, "eval/test"))
        frames, pages = {}, {}
        if results.scores:
            frames["sentences"] = _sentences(copy.evaluation(), results, directions)
            frames["scores"] = pandas.DataFrame(map(asdict, results.scores))
            frames["samples"] = pandas.DataFrame(map(asdict, results.samples))
            pages["scores"] = tables.scores_markdown(results.scores)
        if len(iterations := iterations_frame(records)):
            frames["iterations"], pages["iterations"] = iterations, iterations_markdown(iterations)
        # Write what `log_table` would, because it appends to the rows of a resumed run.
        for name, frame in frames.items():
            text = frame.to_json(orient="split", index=False)
            write_text(copy.path / f"tables/{name}.json", text)
        for name, page in pages.items():
            write_text(copy.path / f"tables/{name}.md", page + "\n")
        upload_folder(client, scratch, run.info.artifact_uri)
    listed = [{"path": f"tables/{name}.json", "type": "table"} for name in frames]
    client.set_tag(run.info.run_id, "mlflow.loggedArtifacts", json.dumps(listed))
    client.set_tag(run.info.run_id, "mlflow.note.content", "\n\n".join(pages.values()))


def copy_folder(source: Location, target: Path) -> None:
    """Copy a folder, if it exists. Reading first tells a bad file from a failing store."""

    def copy_file(file: str, copy: str) -> None:
        try:
            Path(file).open("rb").close()
        except OSError as error:
            raise InputError(f"{file}: cannot be read ({error.strerror})") from error
        shutil.copyfile(file, copy)

    if source.exists():
        with local_copy(source) as local:
            hidden = shutil.ignore_patterns(".*")
            shutil.copytree(local, target, False, hidden, copy_file, dirs_exist_ok=True)


def upload_folder(client: "MlflowClient", folder: str, uri: str) -> None:
    """Upload by URI. The client would cache it by run id, which a copied store shares."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    get_artifact_repository(uri, tracking_uri=client.tracking_uri).log_artifacts(folder)


def _log_model(
    folder: RunFolder,
    results: Results,
    records: Sequence[Record],
    client: "MlflowClient",
    run: "Run",
) -> None:
    """Do what `pyfunc.log_model` does, without its need of a process-wide store and active run."""
    from mlflow.entities import LoggedModelOutput, Metric

    run_id, experiment = run.info.run_id, run.info.experiment_id
    step = max((each["step"] for each in records), default=0)
    title = method_title(ModelFolder(folder.model).config().method)
    search = f"source_run_id = '{run_id}' AND tags.weights = '{results.weights}'"
    model = next(iter(client.search_logged_models([experiment], search)), None)
    if not model:  # its name makes `runs:/ID/model` find it
        tags, parameters = {"weights": results.weights}, {"method": title}
        model = client.create_logged_model(experiment, "model", run_id, tags, parameters)
    # The store ignores a point that it already has, so the time must be the same at each launch.
    scores = [
        Metric(name, value, model.creation_timestamp, step, model_id=model.model_id)
        for name, value in _kept_scores(results, records).items()
    ]
    client.log_batch(run_id, scores)
    if model.status != "READY":
        with tempfile.TemporaryDirectory() as scratch:
            save_mlflow_model(folder.model, saved := Path(scratch, "model"))
            upload_folder(client, str(saved), model.artifact_location)
            # A client finds a logged model only in the process-wide store, but this copy in any.
            upload_folder(client, scratch, run.info.artifact_uri)
        # A launch that was killed may have linked it, and the store refuses a second link.
        linked = run.outputs.model_outputs if run.outputs else []
        if all(each.model_id != model.model_id for each in linked):
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step)])
        client.finalize_logged_model(model.model_id, "READY")


def _kept_scores(results: Results, records: Sequence[Record]) -> dict[str, float]:
    """Return the test and validation scores of the model that the run kept, rounded."""
    scores = {
        f"test/{row.direction}/{row.metric}".replace(f"/{tables.MEAN}/", "/"): row.value
        for row in tables.score_rows(results.scores).itertuples()
    }
    scores |= {HEADLINE: scores["test/sacrebleu"]} if "test/sacrebleu" in scores else {}
    validations = {each["step"]: each for each in records if "valid/best_step" in each}
    best = validations[max(validations)]["valid/best_step"] if validations else None
    for name, value in validations.get(best, {}).items():
        if name.count("/") == 1 and name != "valid/best_step":
            scores[name.replace("/", "/best_")] = value
    return {name: round(value, 2 if abs(value) > 1 else 4) for name, value in scores.items()}


def _sentences(
    output: Location, results: Results, directions: Sequence[Direction]
) -> pandas.DataFrame:
    """Return the first test lines of each direction, with their translations and chrF."""
    count, named = MAX_SENTENCES // len(results.scores), {each.name: each for each in directions}
    frames = [
        read_output(output, row, named[row.direction].first(count)).sentences(row.direction)
        for row in results.scores
    ]
    frame = pandas.concat(frames).round(2)
    return frame.map(lambda cell: cell[:MAX_CHARACTERS] if isinstance(cell, str) else cell)


def save_mlflow_model(model: Location, target: Path) -> None:
    """Write a copy of a model folder that is also an MLflow model. It holds no pickle."""
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    # There is no input schema, because MLflow would then reject either lists or tables.
    parameters = [ParamSpec(name, "string", "") for name in ("source", "target", "via", "glossary")]
    parameters += [
        ParamSpec("batch_size", "long", BATCH_SIZE),
        ParamSpec("nbest", "long", 0),
        ParamSpec("score_pairs", "boolean", False),
    ]
    signature = ModelSignature(outputs=Schema([ColSpec("string")]), params=ParamSchema(parameters))
    config = ModelFolder(model).config()
    # PyPI has no versions with a local label, such as torch's `+cpu`.
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIREMENTS]
    pyfunc.save_model(
        str(target),
        "denoisemt.tracking.pyfunc",
        code_paths=[str(Path(__file__).parents[1])],
        mlflow_model=Model(signature=signature),
        pip_requirements=pins,
        metadata={"languages": config.languages, "method": method_title(config.method)},
    )
    copy_folder(model, target)
