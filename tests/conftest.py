import gc
import os
from pathlib import Path

import pytest
import torch

from bare import RECIPES, small_job, trainer_for
from denoisemt.runs.record import RunRecord

torch.set_num_threads(1)
gc.set_threshold(100_000)  # as the command does, since MLflow's and Ray's imports are still to come


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _no_outside_services():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DENOISEMT_TEST_DATA"):
        pytest.skip("DENOISEMT_TEST_DATA names no folder of real data")
    return Path(os.environ["DENOISEMT_TEST_DATA"])


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """A `run.root` for all tests, so that the generated corpus is prepared once."""
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="session")
def trained(root):
    """A run folder for each recipe, trained far enough to answer each source differently."""

    class Folders(dict):
        def __missing__(self, recipe):
            steps = 1000 if recipe == "paper" else 400  # the bound is slow to start
            job = small_job(root, f"trained-{recipe}", recipe, {"train.steps": steps})
            trainer = trainer_for(job)
            trainer.run()
            # Without a record, `evaluate` would not use the root's cache of the generated text.
            RunRecord(trainer.corpus.fingerprints, {}).save(job.folder)
            return self.setdefault(recipe, job.folder)

    small_job(root, "prepared").prepare()  # Tests read the generated text from its cache.
    return Folders()


@pytest.fixture(params=RECIPES)
def recipe(request):
    return request.param


@pytest.fixture(scope="session")
def german(root, trained):
    return (root / ".cache/demo/test.de").read_text(encoding="utf-8").splitlines()
