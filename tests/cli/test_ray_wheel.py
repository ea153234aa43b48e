"""The package as pip installs it, run outside the checkout with this Python's dependencies."""

import json
import subprocess
import sys
import zipfile

import pytest

import testbed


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


def test_the_wheel_has_every_job_and_space_and_its_command_prepares_the_demo(tmp_path):
    wheel = build_wheel(tmp_path)
    for folder in ("jobs", "search_spaces"):
        shipped = {each.name for each in zipfile.Path(wheel, f"denoisemt/{folder}/").iterdir()}
        assert "demo.yaml" in shipped
        assert shipped >= {each.name for each in (testbed.CHECKOUT / folder).glob("*.yaml")}
    counts = json.loads(install(tmp_path / "user", wheel)("prepare", "demo", "--json"))
    assert {row["split"] for row in counts} == {"train", "valid", "test"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_both_demos_run_as_a_user_installs_them(source, tmp_path):
    package = build_wheel(tmp_path) if source == "wheel" else f"git+{testbed.CHECKOUT.as_uri()}"
    command = install(tmp_path / "user", package)
    assert "| de-fr (zero-shot) |" in command("train", "demo")
    assert command("sweep", "demo").count("2 finished") == 2
