"""The examples, copied out of the checkout as a user would."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import denoisemt
from bare import SMALL, first_batch, trainer_for
from denoisemt import InputError
from denoisemt.extend import Noise, load_plugins, register
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job
from denoisemt.sweeps.space import Space
from denoisemt.tracking.artifacts import save_mlflow_model

QUICK = {key: value for key, value in SMALL.items() if key != "decode.steps"}
QUICK |= {"train.steps": 30, "train.warmup_steps": 0, "train.validation_lines": 2}


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "mine")


def assert_learns(trainer):
    batch = first_batch(trainer)
    untrained = trainer.method(batch).total
    trainer.run()
    assert trainer.method(batch).total < 0.9 * untrained


def test_a_noise_process_has_its_own_settings_and_is_found_beside_its_job(examples, root):
    trainer = trainer_for(load_job(examples / "own_noise.yaml", QUICK | {"run.root": root}))
    model = trainer.method.model
    weights = (model.token_counts.sum(0).double() + 1) ** 0.75
    assert torch.allclose(model.noise.prior, weights / weights.sum())
    assert_learns(trainer)


def test_a_plug_ins_setting_is_an_axis_and_has_its_limits(examples, root):
    job, place = str(examples / "own_noise.yaml"), {"run.root": root}
    space = Space({"job": job, "axes": {"method.noise_power": [0, 1]}}, place)
    assert [each.job.method.noise_power for each in space.listed] == [0, 1]
    with pytest.raises(InputError, match=r"method\.noise_power: .* less than or equal to 2"):
        load_job(job, {"method.noise_power": 3})
    with pytest.raises(InputError, match=r"so set method\.noise=tempered"):
        load_job("demo", {"method.noise_power": 1})


def test_a_task_trains_any_model(examples, root):
    own = {"run.plugins": examples / "own_task.py", "run.root": root, "run.name": "copying"}
    own |= {"method.name": "copying", "method.model": "diffusion", "method.copy_fraction": 1}
    trainer = trainer_for(load_job("demo", QUICK | own))
    batch = first_batch(trainer)
    pairs = trainer.method.tasks["copying"](batch, trainer.method.model)
    assert torch.equal(pairs.source, batch.target)
    assert_learns(trainer)


WITHOUT_THE_FILE = """
import pickle, sys
import denoisemt
try:
    denoisemt.load(sys.argv[1])
except denoisemt.InputError as error:
    print(error)
print(pickle.load(sys.stdin.buffer).method.name)
print(denoisemt.load(sys.argv[1]).translate(["Die Katze."], "de", "en"))
"""


def test_a_model_runs_no_code_by_itself_and_its_plan_carries_the_code(examples, root):
    own = {"run.plugins": examples / "own_model.py", "run.root": root, "run.name": "tagger"}
    job = load_job("demo", QUICK | own | {"method.name": "tagger"})
    trainer = trainer_for(job)
    assert_learns(trainer)
    expected = denoisemt.load(job.folder).translate(["Die Katze."], "de", "en")
    shutil.rmtree(examples)
    command = [sys.executable, "-c", WITHOUT_THE_FILE, job.folder]
    done = subprocess.run(
        command, input=pickle.dumps(trainer.plan), capture_output=True, check=True
    )
    refusal, name, translation = done.stdout.decode().splitlines()
    assert "there is no model 'tagger'" in refusal
    assert "--plugin" in refusal
    assert (name, translation) == ("tagger", str(expected))


THROUGH_MLFLOW = """
import sys, mlflow.pyfunc
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(["Die Katze."], params={"source": "de", "target": "en"}))
"""


@pytest.mark.slow
def test_an_mlflow_model_runs_the_plug_in_that_the_environment_names(examples, root, tmp_path):
    job = load_job(examples / "own_noise.yaml", QUICK | {"run.root": root, "run.name": "served"})
    trainer_for(job).run()
    save_mlflow_model(job.folder / "model", tmp_path / "model")
    command = [sys.executable, "-c", THROUGH_MLFLOW, tmp_path / "model"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode
    assert "DENOISEMT_PLUGINS" in refused.stderr.splitlines()[-1]
    env = os.environ | {"DENOISEMT_PLUGINS": str(examples / "own_noise.py")}
    answer = subprocess.check_output(command, env=env, text=True)
    assert answer.strip() == str(denoisemt.load(job.folder).translate(["Die Katze."], "de", "en"))


def test_a_class_that_only_this_process_has_is_refused_before_ray_starts(root):
    register("in-memory")(type("InMemory", (Noise,), {"__module__": "__main__"}))
    with pytest.raises(InputError, match=r"cannot import InMemory; .* run\.plugins"):
        adapted_job("demo", {"method.noise": "in-memory", "run.root": root, "run.name": "new"})


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os\nos.missing\n", "line 2: AttributeError"),
        ("x = 1\ndef (\n", "line 2: SyntaxError"),
        ("from denoisemt.extend import *\nregister('mask')(type('A', (Noise,), {}))", "built-in"),
        ("from denoisemt.extend import *\nregister('a')(int)", "must be a subclass of Model"),
        (None, "No such file"),
    ],
)
def test_a_faulty_plug_in_is_named_with_its_line(tmp_path, code, message):
    if code:
        (tmp_path / "own.py").write_text(code)
    with pytest.raises(InputError, match=f"own.py.*{message}"):
        load_plugins(tmp_path / "own.py")
