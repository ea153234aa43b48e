"""Search spaces: what they stand for, what is refused, and which trial comes next."""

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
from denoisemt.sweeps.settings import SweepSettings
from denoisemt.sweeps.space import Space
from denoisemt.sweeps.trial_store import Trial, TrialStore
from sweeping import agenda_for, small_space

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
DRAWN = {
    "train.learning_rate": {"log-uniform": [1e-5, 1e-1]},
    "train.batch_size": {"uniform": [8, 16]},
    "method.layers": {"choice": [1, 2]},
}


def labels(space):
    return [each.label for each in space.edges()]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.yaml").write_text(GRID)
    return tmp_path / "mine.yaml"


def test_variants_grids_and_seeds_are_crossed(path):
    space = Space(path, ["train.steps=7"])
    assert (space.size, space.seeds, space.base.run.name) == (16, (3, 4), "mine")
    jobs = [each.job for each in space.edges()]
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


def test_its_job_may_lie_beside_it_and_its_own_keys_be_overridden(path, tmp_path):
    (tmp_path / "base.yaml").write_text(bundled("jobs")["demo"].read_text() + "run: {name: x}\n")
    path.write_text(GRID.replace("job: demo", "job: base.yaml"))
    space = Space(path, ["sweep.seeds=[5]", "sweep.axes.method.width=[16]"])
    assert (space.job_name, space.base.run.name, space.size) == ("base", "mine", 4)
    assert {each.job.method.width for each in space.edges()} == {16}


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
        ("axes: {train.gamma: [0.5, 5e-1]}", "gamma=0.5 is there twice"),
        ("axes: {run.seed: [1, 2]}", "list the seeds under `seeds`"),
        ("axes: {cluster.gpu: [true, false]}", "cluster.gpu cannot vary"),
        (
            "axes: {train.gamma: [1]}\nvariants: {a: {train.gamma: 0.5}}",
            "line 3: train.gamma is an axis",
        ),
        ("axes: {train.gamma: [1]}\nsearch: random", "needs an axis of choice"),
        ("axes: {train.gamma: {choice: [1]}}\nsearch: grid", "cannot draw train.gamma"),
        ("axes: {train.gamma: {choice: [1]}, method.layers: [1]}\nsearch: optuna", "no grid"),
        ("axes: {train.gamma: {choice: [1]}}\nsamples: 1000000000", "at most 2,000"),
        ("seed: [1]", "line 2: unknown key sweep.seed; the nearest is sweep.seeds"),
        ("seeds: [1, 1]", "has a seed twice"),
        ("seeds: [-1]", "line 2: run.seed"),
        ("seeds: [1]\nmetric: test/bleu", "line 3: a sweep chooses on validation scores"),
        ("seeds: [1]\nbaseline: other", "line 3: the baseline may be the job"),
        ("seeds: [1]\nasha: {grace_steps: 1200}", "grace_steps must be below train.steps"),
        ("seeds: [1]\ndecodings: {a: {method.width: 8}}", "method.width is not of decode.*"),
        ("seeds: [1]\ndecodings: {test: {}}", "cannot be named test"),
        ('variants: {"\\e[2J": {}}', "is no name"),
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


def test_without_pairs_it_chooses_on_the_round_trip_alone():
    assert Space("lambda-ablation").metric == "valid/round_trip"
    with pytest.raises(InputError, match="must be one of valid/round_trip"):
        Space("lambda-ablation", ["sweep.metric=valid/bleu"])


@pytest.mark.parametrize("name", bundled("search_spaces"))
def test_a_bundled_space_gives_each_trial_equal_steps_and_names_real_rows(name):
    space = Space(name)
    assert {(e.job.train.steps, e.job.train.max_minutes) for e in space.edges()} == {
        (space.base.train.steps, None)
    }
    if published := space.settings.published:
        assert set(published.scores) <= set(labels(space))
        assert space.settings.asha is None


@pytest.mark.parametrize(
    ("name", "job", "same_data"),
    [
        ("vocab-size", "wmt14-diffusion-paper", True),
        ("diffusion-steps", "wmt14-diffusion-paper", True),
        ("optimizer", "wmt14-diffusion-paper", False),
        ("lambda-ablation", "wmt14-unsupervised", False),
        ("lambda-search", "wmt14-unsupervised", False),
    ],
)
def test_another_job_keeps_its_own_sizes(name, job, same_data):
    space = Space(name, [f"job={job}"])
    assert (space.base.method, space.base.train) == (load_job(job).method, load_job(job).train)
    assert (space.base.run.name, space.has_published_data) == (f"{name}-{job}", same_data)


def searched(root, search, samples, trial_store=None):
    """Its trials score by how near their rate is to 0.001."""
    source = small_space(axes=DRAWN, search=search, samples=samples)
    space, fresh, agenda, corpora = agenda_for(source, {"run.root": root, "run.name": "drawn"})
    if trial_store:
        fresh, agenda = trial_store, type(agenda)(space, trial_store, corpora)
    while trial := agenda.next():
        trial.score = -abs(math.log10(trial.values["train.learning_rate"]) + 3)
        trial.end("finished")
    return fresh


def test_draws_start_at_the_job_or_keep_to_their_axes(root):
    draws = searched(root, "random", 30).draws
    rates, sizes, layers = ([draw[key] for draw in draws] for key in DRAWN)
    assert 1e-5 <= min(rates) < 1e-4 < 1e-2 < max(rates) <= 1e-1
    assert {type(size) for size in sizes} == {int}
    assert 5 < len(set(sizes) & set(range(8, 17))) == len(set(sizes))
    assert set(layers) == {1, 2}

    source = small_space(axes={"train.gamma": {"uniform": [0.5, 1]}})
    assert agenda_for(source, {"run.root": root})[1].draws[0] == {"train.gamma": 1.0}


def test_optuna_homes_in_and_resumes_with_the_same_draws(root, tmp_path):
    guided, blind = (searched(root, search, 30) for search in ("optuna", "random"))
    assert (
        fmean(t.score for t in guided.trials[15:]) > fmean(t.score for t in blind.trials[15:]) / 2
    )

    searched(root, "optuna", 12).save(tmp_path)
    assert searched(root, "optuna", 30, TrialStore.read(tmp_path)).draws == guided.draws


def test_a_trial_without_a_number_fails_and_is_never_best():
    def trial(label, seed, score, status="finished"):
        each = Trial("", label, None, {}, seed)
        each.read([{"step": 9, "valid/best_step": 9, "valid/bleu": score}], "valid/bleu")
        each.end(status)
        return each

    trials = [trial("nan", 1, math.nan), trial("nan", 2, 90), trial("early", 1, 80, "stopped")]
    trials += [trial("lucky", 1, 30), trial("lucky", 2, 1), trial("steady", 1, 20)]
    assert (trials[0].status, trials[0].cause) == ("failed", "its metric is not a number")
    assert TrialStore(trials=trials).best() == "steady"
    assert TrialStore(trials=trials[:3]).best() is None


def test_a_trials_score_is_that_of_the_model_it_kept():
    trial = Trial("", "", None, {}, 1)
    scores = {100: 5.0, 200: 9.0, 300: 7.0}
    trial.read(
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
