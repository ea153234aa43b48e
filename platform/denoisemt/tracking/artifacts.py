"""The files and tables that MLflow holds of a finished run."""

import json
from typing import TYPE_CHECKING

from denoisemt.base.storage.files import local_copy
from denoisemt.base.storage.locations import Location
from denoisemt.evaluation import tables
from denoisemt.evaluation.results import Results
from denoisemt.tracking.pyfunc import descriptor
from denoisemt.training.history import History
from denoisemt.training.iterations import iterations_frame, iterations_markdown

if TYPE_CHECKING:
    from mlflow import MlflowClient


def log_results(client: "MlflowClient", run_id: str, folder: Location, results: Results) -> None:
    client.log_text(run_id, (folder / "config.yaml").read_text("utf-8"), "config.yaml")
    for name in ("model", "lexicon", "eval/test"):
        if (folder / name).exists():
            with local_copy(folder / name) as copy:
                client.log_artifacts(run_id, str(copy), name)
    client.log_text(run_id, descriptor(folder / "model"), "model/MLmodel")

    frames, pages = {}, {}
    if results.scores:
        pages["scores"] = tables.scores_markdown(results.scores)
        frames["scores"] = tables.frame(results.scores)
        frames["samples"] = tables.frame(results.samples)
    if len(iterations := iterations_frame(History(folder).read_new())):
        frames["iterations"], pages["iterations"] = iterations, iterations_markdown(iterations)
    for name, page in pages.items():
        client.log_text(run_id, page + "\n", f"tables/{name}.md")
    client.set_tag(run_id, "mlflow.note.content", "\n\n".join(pages.values()))
    # These are `log_table`'s file and tag. It would append to a resumed run's earlier rows.
    for name, frame in frames.items():
        client.log_text(run_id, frame.to_json(orient="split", index=False), f"tables/{name}.json")
    listed = [{"path": f"tables/{name}.json", "type": "table"} for name in frames]
    client.set_tag(run_id, "mlflow.loggedArtifacts", json.dumps(listed))
