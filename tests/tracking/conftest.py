import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

import denoisemt
from sweeping import small_space, train_bare

STORED = Path(__file__).parents[1] / "stored/1"
TEXT = {"data.root": str(STORED / "text")}
FILES = {"train": ["train.de", "train.en"], "test": ["test.de", "test.en"]}


@pytest.fixture(scope="session")
def logged(tmp_path_factory):
    """A run root with a prepared job, a finished run and a finished sweep, all in MLflow."""
    root = tmp_path_factory.mktemp("logged") / "first place"
    place = TEXT | {"run.root": root}
    config = shutil.copytree(STORED / "diffusion", root / "diffusion") / "config.yaml"
    pair = {"languages": ["de", "en"], "valid": FILES["test"], **FILES}
    space = small_space(
        axes={"train.learning_rate": [0.001, 0.005, 0.02]},
        settings=TEXT | {"train.steps": 30, "train.validate_every": 15, "data.parallel": [pair]},
    )
    train_bare(space, {"run.root": root})
    sweep = denoisemt.sweep(space, {"run.root": root})
    with chdir(STORED):  # The stored run names its text from there, and lacks the uncased scores.
        denoisemt.evaluate(config.parent)
    run = denoisemt.train(config, place)
    denoisemt.prepare(config, place)
    return SimpleNamespace(root=root, run=run, sweep=sweep, space=space, text=STORED / "text")
