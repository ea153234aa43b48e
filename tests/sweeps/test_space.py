"""Search spaces: the jobs that they give, the mistakes that are refused, and sampling."""

import math
import re
from dataclasses import fields
from pathlib import Path
from statistics import fmean

import pytest

import denoisemt
from denoisemt import InputError
from denoisemt.cluster.resources import Allotment
from denoisemt.runs.job import bundled, load_job
from denoisemt.sweeps.published import find_published
from denoisemt.sweeps.settings import SweepSettings
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_queue import TrialQueue
from denoisemt.sweeps.trial_store import Trial, TrialStore
from sweeping import open_sweep, small_space

GRID = """job: demo
axes:
  method.width: [32, 64]
  train:
    gamma: {grid: [0.9, 1]}
variants:
  plain:
  no convolution: {method: {convolution: false}}
seeds: [3, 4]
"""
SAMPLED = {
    "train.learning_rate": {"log-uniform": [1e-5, 1e-1]},
    "train.batch_size": {"uniform": [8, 16]},
    "method.layers": {"choice": [1, 2]},
}


def labels(space):
    return [each.label for each in space.listed]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.yaml").write_text(GRID)
    return tmp_path / "mine.yaml"


def test_variants_grids_and_seeds_are_crossed(path):
    space = Space(path, ["train.steps=7"])
    assert (space.size, space.seeds, space.base.run.name) == (16, (3, 4), "mine")
    jobs = [each.job for each in space.listed]
    assert [(j.method.convolution, j.method.width, j.train.gamma, j.train.steps) for j in jobs] == [
        (convolution, width, gamma, 7)
        for convolution in (True, False)
        for width in (32, 64)
        for gamma in (0.9, 1.0)
    ]
    assert labels(space)[-1] == "no convolution, width=64, gamma=1.0"


def test_a_file_saved_on_windows_is_the_same_space(path):
    clean = Space(path).settings
    path.write_bytes(b"\xef\xbb\xbf" + GRID.replace("\n", "\r\n\r\n").encode())
    assert Space(path).settings == clean


def test_a_space_finds_a_job_in_its_folder_and_takes_overrides(path, tmp_path):
    text = bundled("jobs")["demo"].read_text()
    (tmp_path / "base.yaml").write_text(text.replace("\nrun:\n", "\nrun:\n  name: x\n"))
    path.write_text(GRID.replace("job: demo", "job: base.yaml"))
    space = Space(path, ["sweep.seeds=[5]", "sweep.axes.method.width=[16]"])
    assert (space.job_name, space.base.run.name, space.size) == ("base", "mine", 4)
    assert {each.job.method.width for each in space.listed} == {16}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "axes: {method.widht: [1]}",
            "line 2: unknown key method.widht; the nearest is method.width",
        ),
        (
            "axes: {method.width: [32, 33]}",
            "mine.yaml, for width=33)",
        ),
        (
            "axes: {train.gamma: {uniform: [0.5, 2]}}",
            "line 2: train.gamma: Input should be less than",
        ),
        ("axes: {train.gamma: {log_uniform: [0, 1]}}", "log_uniform needs bounds above 0"),
        ("axes: {train.gamma: {uniform: [1, 0.5]}}", "the first below the second"),
        ("axes: {train.gamma: {unifrom: [0.5, 1]}}", "unknown key sweep.axes.train.gamma.unifrom"),
        ("axes: {train.gamma: 0.5}", "line 2: sweep.axes.train.gamma: needs a list of values"),
        ("axes: {train.gamma: []}", "needs a list of values"),
        ("axes: {train.gamma: [0.5, 5e-1]}", "gamma=0.5 is listed twice"),
        ("axes: {run.seed: [1, 2]}", "list the seeds under `seeds`"),
        ("axes: {cluster.gpu: [true, false]}", "cluster.gpu cannot vary"),
        (
            "axes: {train.gamma: [1]}\nvariants: {a: {train.gamma: 0.5}}",
            "line 3: train.gamma is an axis",
        ),
        ("axes: {train.gamma: [1]}\nsearch: random", "needs an axis of choice"),
        ("axes: {train.gamma: {choice: [1]}}\nsearch: grid", "cannot sample train.gamma"),
        ("axes: {train.gamma: {choice: [1]}, method.layers: [1]}\nsearch: optuna", "no grid"),
        ("axes: {train.gamma: {choice: [1]}}\nsamples: 1000000000", "at most 2,000"),
        ("seed: [1]", "line 2: unknown key sweep.seed; the nearest is sweep.seeds"),
        ("seeds: [1, 1]", "has a seed twice"),
        ("seeds: [-1]", "line 2: run.seed"),
        ("seeds: [1]\nmetric: test/bleu", "line 3: a sweep chooses on validation scores"),
        ("seeds: [1]\nbaseline: other", "line 3: the baseline may be the job"),
        ("seeds: [1]\nasha: {grace_steps: 1200}", "grace_steps must be below train.steps"),
        ("seeds: [1]\ndecodings: {a: {method.width: 8}}", "method.width is not a decode.* key"),
        ("seeds: [1]\ndecodings: {test: {}}", "cannot be named test"),
        ('variants: {"\\e[2J": {}}', "is not a valid name"),
        ("", "varies nothing"),
    ],
)
def test_a_bad_space_is_refused_before_anything_is_written(path, line, message):
    path.write_text(f"job: demo\n{line}\n")
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        denoisemt.sweep(path, {"run.root": path.parent / "runs"})
    assert str(path) in str(refusal.value)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method.width=8", "write sweep.axes.method.width="),
        ("run.seed=8", "write sweep.seeds="),
        ("job=nothing", "nothing is neither a file nor a bundled job"),
        ("cluster.workers=64", "needs 64 CPUs"),
    ],
)
def test_a_bad_override_is_refused(path, override, message):
    with pytest.raises(InputError, match=message):
        denoisemt.sweep(path, [f"run.root={path.parent}/runs", override])


def test_an_unsupervised_sweep_may_maximise_only_the_round_trip():
    assert Space("lambda-ablation").metric == "valid/round_trip"
    with pytest.raises(InputError, match="must be one of valid/round_trip"):
        Space("lambda-ablation", ["sweep.metric=valid/bleu"])


@pytest.mark.parametrize("name", bundled("search_spaces"))
def test_a_bundled_space_gives_each_trial_an_equal_budget_and_names_real_rows(name):
    space = Space(name, ["run.defaults=fixed"])  # Otherwise it would download its text.
    (budget,) = {(e.job.train.steps, e.job.train.max_minutes) for e in space.listed}
    assert (budget[1] is None) == (name not in ("diffusion-ladder", "lambda-transformer"))
    if published := find_published(space.settings.published):
        assert set(published.scores) <= set(labels(space))
        assert space.settings.asha is None


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("vocab-size", "wmt14-diffusion-paper"),
        ("diffusion-steps", "wmt14-diffusion-paper"),
        ("optimizer", "wmt14-diffusion-paper"),
        ("lambda-ablation", "wmt14-unsupervised-paper"),
        ("lambda-search", "wmt14-unsupervised-paper"),
    ],
)
def test_another_job_keeps_its_own_sizes(name, job):
    space = Space(name, [f"job={job}"])
    own = load_job(job, ["method.criterion=fluent_round_trip"] * (name == "lambda-search"))
    assert (space.base.method, space.base.train) == (own.method, own.train)
    assert space.base.run.name == f"{name}-{job}"


def searched(root, search, samples, resumed=None):
    """Run a search in which a trial scores higher the nearer its rate is to 0.001."""
    source = small_space(axes=SAMPLED, search=search, samples=samples)
    space, store, queue = open_sweep(source, {"run.root": root, "run.name": "drawn"})
    if resumed:
        store, queue = resumed, TrialQueue(space, resumed)
    while trial := queue.next():
        trial.score = -abs(math.log10(trial.values["train.learning_rate"]) + 3)
        trial.set_status("finished")
    return store


def test_samples_stay_on_their_axes_and_start_with_the_jobs_values(root):
    draws = searched(root, "random", 30).draws
    rates, sizes, layers = ([draw[key] for draw in draws] for key in SAMPLED)
    assert 1e-5 <= min(rates) < 1e-4 < 1e-2 < max(rates) <= 1e-1
    assert {type(size) for size in sizes} == {int}
    assert 5 < len(set(sizes) & set(range(8, 17))) == len(set(sizes))
    assert set(layers) == {1, 2}

    source = small_space(axes={"train.gamma": {"uniform": [0.5, 1]}})
    assert open_sweep(source, {"run.root": root})[1].draws[0] == {"train.gamma": 1.0}


def test_optuna_beats_random_search_and_resumes_with_the_same_samples(root, tmp_path):
    guided, blind = (searched(root, search, 30) for search in ("optuna", "random"))
    assert (
        fmean(t.score for t in guided.trials[15:]) > fmean(t.score for t in blind.trials[15:]) / 2
    )

    searched(root, "optuna", 12).save(tmp_path)
    assert searched(root, "optuna", 30, TrialStore.read(tmp_path)).draws == guided.draws


def test_a_trial_with_a_nan_score_fails_and_is_never_best():
    def trial(label, seed, score, status="finished"):
        each = Trial("", label, None, {}, seed)
        each.read_history([{"step": 9, "valid/best_step": 9, "valid/bleu": score}], "valid/bleu")
        each.set_status(status)
        return each

    trials = [trial("nan", 1, math.nan), trial("nan", 2, 90), trial("early", 1, 80, "stopped")]
    trials += [trial("lucky", 1, 30), trial("lucky", 2, 1), trial("steady", 1, 20)]
    assert (trials[0].status, trials[0].cause) == ("failed", "its metric is not a number")
    assert TrialStore(trials=trials).best() == "steady"
    assert TrialStore(trials=trials[:3]).best() is None


def test_a_trials_score_is_that_of_the_model_it_kept():
    trial = Trial("", "", None, {}, 1)
    scores = {100: 5.0, 200: 9.0, 300: 7.0}
    trial.read_history(
        [{"step": s, "valid/best_step": min(s, 200), "m": v} for s, v in scores.items()], "m"
    )
    assert (trial.score, trial.steps) == (9.0, 300)


@pytest.mark.parametrize(
    ("workers", "threads", "gpu", "wanted", "runs"),
    [
        (2, 1, False, 99, 8),
        (2, 4, False, 99, 2),
        (2, 1, True, 99, 2),
        (1, 1, False, 3, 3),
        (32, 1, False, 9, 1),
    ],
)
def test_as_many_trials_run_as_fit(workers, threads, gpu, wanted, runs):
    assert Allotment(workers, threads, gpu, 0).fitted(wanted, cpus=16, gpus=5).runs == runs


def test_the_manual_lists_every_key_of_a_space():
    manual = (Path(__file__).parents[2] / "docs/sweeps.md").read_text(encoding="utf-8")
    for field in fields(SweepSettings):
        assert f"| `{field.name}` | {field.metadata['description']} |" in manual
