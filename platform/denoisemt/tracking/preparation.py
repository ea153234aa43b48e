"""The record in MLflow of a corpus that was prepared and not trained on."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from denoisemt.corpus.counts import Count, count_metrics
from denoisemt.tracking.tracker import Tracker


def log_preparation(
    uri: str, experiment: str, folder: Path, parameters: Mapping[str, Any], counts: Sequence[Count]
) -> None:
    """`folder` is the run's that would train on it."""
    tags = {"mlflow.runName": f"{folder.name} (prepare)"}
    tracker = Tracker(uri, experiment, folder, None, parameters, tags)
    tracker.add([{"step": 0, "time": time.time(), **count_metrics(counts)}])
    tracker.end("FINISHED")
