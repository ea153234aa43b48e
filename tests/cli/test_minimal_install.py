"""The translate-only install of docs/usage.md, in an environment that holds nothing else."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]
STORED = CHECKOUT / "tests/stored/1"
MODELS = sorted(folder.parent.name for folder in STORED.glob("*/model"))
GERMAN = (STORED / "text/test.de").read_text(encoding="utf-8")

TRANSLATE_WITH_EACH_MODEL = """
import json, sys
from importlib.util import find_spec

import denoisemt

assert not any(map(find_spec, ["ray", "mlflow", "datasets", "pyarrow", "pandas", "sacrebleu"]))
assert denoisemt.__file__.startswith(sys.prefix)
lines = sys.stdin.read().splitlines()
print(json.dumps([denoisemt.load(run).translate(lines, "de", "en") for run in sys.argv[1:]]))
"""


def documented_packages():
    manual = (CHECKOUT / "docs/usage.md").read_text(encoding="utf-8")
    commands = r"^pip install --constraint constraints\.txt (.+)\npip install --no-deps \.$"
    (packages,) = re.findall(commands, manual, re.MULTILINE)
    return shlex.split(packages)


def with_dependencies(packages):
    """Return the installed distributions that pip would install for these packages, by name."""
    found, seen = {}, set()
    waiting = [Requirement(package) for package in packages]
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        found[name] = distribution(name)
        for extra in {"", *wanted.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                required = map(Requirement, found[name].requires or ())
                waiting += [
                    r for r in required if not r.marker or r.marker.evaluate({"extra": extra})
                ]
    return found


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Return a function that runs a program of the translate-only environment."""
    folder = tmp_path_factory.mktemp("minimal")
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv/bin"
    (site_packages,) = folder.glob("venv/lib/*/site-packages")
    installed = with_dependencies(documented_packages()).values()
    top_level = {
        Path(each.locate_file(file.parts[0]))
        for each in installed
        for file in each.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for path in top_level:
        (site_packages / path.name).symlink_to(path)

    env = {"HOME": str(folder), "PATH": str(programs), "LANG": "C.UTF-8", "OMP_NUM_THREADS": "1"}
    pip, offline = (sys.executable, "-m", "pip"), ("--no-deps", "--no-index")
    build = "wheel", *offline, "--no-build-isolation", "--wheel-dir", folder, CHECKOUT
    subprocess.run([*pip, *build], env=env, check=True)
    install = "--python", programs / "python", "install", *offline, *folder.glob("*.whl")
    subprocess.run([*pip, *install], env=env, check=True)

    (folder / "mlflow.db").touch()  # `ui` refuses a missing store before it imports anything

    def run(program, *arguments):
        options = {"env": env, "cwd": folder, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([programs / program, *arguments], input=GERMAN, **options)

    return run


def assert_as_stored(model, translations):
    stored = (STORED / model / "eval/test/de-en.txt").read_text(encoding="utf-8").splitlines()
    same = [now == then for now, then in zip(translations, stored, strict=True)]
    assert sum(same) >= 9  # of 10, because another processor may break a tie differently


def test_a_plain_install_has_the_documented_packages_and_the_whole_platform():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    plain = {Requirement(each).name for each in project["dependencies"]}
    assert plain >= {*documented_packages(), "ray", "mlflow", "datasets", "sacrebleu"}


def test_python_translates_with_every_stored_model(run):
    done = run("python", "-c", TRANSLATE_WITH_EACH_MODEL, *(STORED / each for each in MODELS))
    assert done.returncode == 0, done.stderr
    assert len(MODELS) == 4
    for model, translations in zip(MODELS, json.loads(done.stdout), strict=True):
        assert_as_stored(model, translations)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_the_command_translates_with_every_stored_model(run, model):
    done = run("denoisemt", "translate", STORED / model, "--from", "de", "--to", "en")
    assert done.returncode == 0, done.stderr
    assert_as_stored(model, done.stdout.splitlines())


def test_the_command_takes_overrides_and_options(run):
    options = "--from", "DE-at", "--to", "en", "--show-steps", "--precision", "int8"
    done = run("denoisemt", "translate", STORED / "diffusion", *options, "decode.steps=2")
    assert done.returncode == 0, done.stderr
    lines = len(GERMAN.splitlines())
    assert len(done.stdout.splitlines()) == lines
    assert [draft.split()[0] for draft in done.stderr.splitlines()] == ["0", "1", "2"] * lines


@pytest.mark.slow
def test_a_language_may_be_given_by_its_name_or_another_code(run):
    done = run("denoisemt", "translate", STORED / "diffusion", "--from", "deu", "--to", "English")
    assert done.returncode == 0, done.stderr
    assert_as_stored("diffusion", done.stdout.splitlines())


def slow(*arguments):
    return pytest.param(arguments, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "arguments",
    [
        ("train", "demo"),
        ("score", STORED / "text/test.en", STORED / "text/test.en", "--language", "eng"),
        slow("prepare", "demo"),
        slow("sweep", "demo"),
        slow("evaluate", STORED / "diffusion"),
        slow("compare", STORED / "diffusion", STORED / "autoregressive"),
        slow("report", STORED / "sweep", "--output", "report"),
        slow("ui", "--uri", "sqlite:///mlflow.db"),
        slow("translate", f"local://{STORED}/diffusion", "--from", "de", "--to", "en"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_that_needs_more_says_what_to_install(run, arguments):
    done = run("denoisemt", *arguments)
    assert done.returncode == 2, done.stderr
    assert re.fullmatch(r"error: .* is not installed.*`pip install \.`.*\n", done.stderr)
