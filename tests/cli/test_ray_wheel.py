"""The package as pip installs it, run outside the checkout with this Python's dependencies."""

import subprocess
import sys

import pytest

import testbed
from bare import SMALL


def install(folder, source):
    """Install `source` into a new environment, and return a function that runs its command."""
    testbed.furnish(folder)
    env = testbed.environment(folder)
    pip = "python", "-m", "pip", "install", "--no-build-isolation", "--force-reinstall", "--no-deps"
    subprocess.run([*pip, source], env=env, check=True)

    def command(*arguments):
        options = {"cwd": folder / "home", "capture_output": True, "text": True}
        done = subprocess.run(["denoisemt", *arguments], env=env, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


def build_wheel(folder):
    pip = sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-index"
    subprocess.run([*pip, "--wheel-dir", folder, testbed.CHECKOUT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_sweeps_a_bundled_space_of_a_bundled_job(tmp_path):
    command = install(tmp_path / "user", build_wheel(tmp_path))
    small = [f"{key}={value}" for key, value in SMALL.items() if key != "train.learning_rate"]
    assert command("sweep", "demo", *small, "train.steps=10", "sweep.seeds=[1]").count("1 fin") == 2


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_both_demos_run_as_a_user_installs_them(source, tmp_path):
    package = build_wheel(tmp_path) if source == "wheel" else f"git+{testbed.CHECKOUT.as_uri()}"
    command = install(tmp_path / "user", package)
    assert "| de-fr (zero-shot) |" in command("train", "demo")
    assert command("sweep", "demo").count("2 finished") == 2
