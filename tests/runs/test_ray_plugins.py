"""A plug-in reaches Ray's workers, in a run and in a sweep, from a folder outside the checkout."""

import shutil
from pathlib import Path

import pytest

import commands

pytestmark = pytest.mark.slow

SHORT = "cluster.workers=1", "train.steps=20", "train.validation_lines=4", "decode.steps=2"
LANGUAGES = "--from", "de", "--to", "en"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "mine")


def test_a_run_trains_and_its_model_needs_the_file_to_be_named(folder):
    assert "| de-en " in commands.denoisemt("train", "own_noise.yaml", *SHORT, cwd=folder).stdout
    translate = "translate", "runs/own_noise", *LANGUAGES
    refusal = commands.denoisemt(*translate, stdin=b"Die Katze.\n", cwd=folder, status=2).stderr
    assert "'tempered'" in refusal
    assert "--plugin" in refusal
    named = *translate, "--plugin", "own_noise.py"
    assert commands.denoisemt(*named, stdin=b"Die Katze.\n", cwd=folder).stdout.strip()


def test_a_sweep_varies_its_setting_and_is_reported_without_the_file(folder):
    (folder / "power.yaml").write_text("job: own_noise.yaml\naxes: {method.noise_power: [0, 1]}")
    commands.denoisemt("sweep", "power.yaml", *SHORT, cwd=folder)
    (folder / "own_noise.py").unlink()
    assert "noise_power=1.0" in commands.denoisemt("report", "runs/power", cwd=folder).stdout
