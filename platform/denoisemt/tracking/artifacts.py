"""Upload a finished run's files, tables and model to MLflow."""

import json
import platform
import tempfile
from collections.abc import Iterator, Sequence
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from denoisemt.base.errors import InputError
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.files import local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import tables
from denoisemt.evaluation.results import Results
from denoisemt.models.registry import method_title
from denoisemt.training.history import Record
from denoisemt.training.iterations import iterations_frame, iterations_markdown
from denoisemt.translation.batches import BATCH_SIZE
from denoisemt.translation.model_folder import ModelConfig, ModelFolder

if TYPE_CHECKING:
    from mlflow import MlflowClient

# What serving a model imports. denoisemt is not on PyPI, so the model carries that as CODE.
REQUIREMENTS = ("mlflow-skinny", "numpy", "pandas", "safetensors", "tokenizers", "torch")
CODE = "code.zip"


def log_results(
    client: "MlflowClient", run_id: str, run: RunFolder, results: Results, records: Sequence[Record]
) -> None:
    """Upload everything. A local file that is damaged or unreadable raises `InputError`."""
    with tempfile.TemporaryDirectory() as scratch:
        write_mlflow_model(Path(scratch), ModelFolder(run.model).config())
        log_files(client, run_id, run.config)
        for folder in (run.model, run.lexicon, run.evaluation()):
            if folder.exists():
                name = str(folder).removeprefix(str(run.path)).strip("/")
                log_files(client, run_id, folder, name)
        log_files(client, run_id, Path(scratch), run.model.name)

    frames, pages = {}, {}
    if results.scores:
        pages["scores"] = tables.scores_markdown(results.scores)
        frames["scores"] = tables.frame(results.scores)
        frames["samples"] = tables.frame(results.samples)
    if len(iterations := iterations_frame(records)):
        frames["iterations"], pages["iterations"] = iterations, iterations_markdown(iterations)
    for name, page in pages.items():
        client.log_text(run_id, page + "\n", f"tables/{name}.md")
    client.set_tag(run_id, "mlflow.note.content", "\n\n".join(pages.values()))
    # Write what `log_table` would, because it appends to the rows of a resumed run.
    for name, frame in frames.items():
        client.log_text(run_id, frame.to_json(orient="split", index=False), f"tables/{name}.json")
    listed = [{"path": f"tables/{name}.json", "type": "table"} for name in frames]
    client.set_tag(run_id, "mlflow.loggedArtifacts", json.dumps(listed))


def log_files(
    client: "MlflowClient", run_id: str, source: Location, name: str | None = None
) -> None:
    """Upload a file, or the files in a folder, into the artifact folder `name`."""
    with local_copy(source) as copy:
        for path in copy.glob("[!.]*") if copy.is_dir() else [copy]:
            if path.is_dir():
                log_files(client, run_id, path, f"{name}/{path.name}")
                continue
            try:
                path.open("rb").close()
            except OSError as error:
                raise InputError(f"{path}: cannot be read ({error.strerror})") from error
            client.log_artifact(run_id, str(path), name)


def write_mlflow_model(folder: Path, config: ModelConfig) -> None:
    """Write the files that make a model folder an MLflow model. None of them is a pickle."""
    from mlflow.models import Model, ModelSignature
    from mlflow.pyfunc import add_to_model
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    # There is no input schema, because MLflow would then reject either lists or tables.
    parameters = [ParamSpec(name, "string", "") for name in ("source", "target", "via", "glossary")]
    parameters += [
        ParamSpec("batch_size", "long", BATCH_SIZE),
        ParamSpec("nbest", "long", 0),
        ParamSpec("score_pairs", "boolean", False),
    ]
    signature = ModelSignature(outputs=Schema([ColSpec("string")]), params=ParamSchema(parameters))
    described = {"languages": config.languages, "method": method_title(config.method)}
    model = Model(signature=signature, metadata=described)
    files = {"conda_env": "conda.yaml", "python_env": "python_env.yaml"}
    add_to_model(model, "denoisemt.tracking.pyfunc", code=CODE, **files)
    model.save(folder / "MLmodel")

    # PyPI has no versions with a local label, such as torch's `+cpu`.
    pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIREMENTS]
    python = platform.python_version()
    conda = [f"python={python}", "pip", {"pip": pins}]
    for name, text in {
        "requirements.txt": "\n".join(pins) + "\n",
        "python_env.yaml": yaml.dump({"python": python, "dependencies": ["-r requirements.txt"]}),
        "conda.yaml": yaml.dump({"channels": ["conda-forge"], "dependencies": conda}),
    }.items():
        (folder / name).write_text(text)
    # Python imports from a zip file, and one file uploads much faster than a hundred.
    with ZipFile(folder / CODE, "w", ZIP_DEFLATED) as archive:
        for name, content in _sources(resources.files("denoisemt"), "denoisemt"):
            archive.writestr(name, content)


def _sources(package: Traversable, name: str) -> Iterator[tuple[str, bytes]]:
    for entry in package.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{name}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{name}/{entry.name}", entry.read_bytes()
