"""One real run: two workers on a private Ray, recorded on SQLite."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

import commands
import denoisemt
from bare import SMALL, records, trainer_for
from denoisemt import InputError
from denoisemt.base.locks import lock_folder
from denoisemt.runs.job import load_job
from denoisemt.training import checkpoints
from denoisemt.training.worker import state_digest

SETTINGS = {"train.steps": 200, "train.validate_every": 100, "method.max_length": 16}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    here = tmp_path_factory.mktemp("launch")
    (here / "home").mkdir()
    arguments = commands.small_train(
        "mes essais", "first", *(f"{k}={v}" for k, v in SETTINGS.items())
    )
    env = commands.marked(str(here)) | {"HOME": str(here / "home"), "LC_ALL": "C"}
    calls = "trace=connect,sendto,sendmsg,sendmmsg,bind"
    strace = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", str(here / "trace")]
    wrapper = strace if shutil.which("strace") else []
    output = commands.denoisemt(*arguments, cwd=here, env=env, wrapper=wrapper)
    root = here / "mes essais"
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("denoisemt").experiment_id])
    return SimpleNamespace(
        output=output,
        left=commands.survivors(str(here)),
        home=here / "home",
        trace=here / "trace",
        root=root,
        folder=root / "first",
        client=client,
        run=run,
        id=run.info.run_id,
        overrides=SMALL | SETTINGS | {"run.root": root, "run.name": "first"},
    )


def test_it_prints_the_tables_and_what_to_do_next(launch):
    assert "| de-fr (zero-shot) |" in launch.output.stdout
    assert launch.output.stdout.count("sentence BLEU") == 6
    assert "denoisemt translate 'mes essais/first' --from de --to en" in launch.output.stderr
    assert "denoisemt ui 'mes essais'" in launch.output.stderr


def test_it_names_held_out_lines_that_are_too_long(launch):
    assert re.search(r"valid\.fr: translated in pieces.*: line \d+", launch.output.stderr)


def test_it_leaves_no_process_and_nothing_of_rays_in_home(launch):
    assert launch.left == []
    assert not list(launch.home.glob("*ray*"))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_it_speaks_and_listens_on_loopback_alone(launch):
    found = re.findall(
        r"(connect|bind|send\w+)\(.*?_port=htons\((\d+)\).*?\"([\w.:]*)\"", launch.trace.read_text()
    )
    assert {address for _, _, address in found} >= {"127.0.0.1"}
    local = ("127.0.0.1", "::1", "::ffff:127.0.0.1")
    assert {each for each in found if each[2] not in local or each[1] == "53"} == set()


def test_ranks_hold_equal_weights_and_follow_the_bare_loop(launch, root):
    stored = trainer_for(load_job(launch.folder / "config.yaml"))
    tags = launch.run.data.tags
    assert tags["weights.rank.0"] == tags["weights.rank.1"] == state_digest(stored.method)

    place = {"run.root": root, "run.name": "alone"}
    alone = trainer_for(load_job(launch.folder / "config.yaml", place))
    for _ in range(20):
        alone.advance()
    two, one = (
        [record["train/loss"] for record in records(folder, "train/loss")[:2]]
        for folder in (launch.folder, alone.plan.folder)
    )
    assert two == pytest.approx(one, rel=1e-4)


def test_mlflow_holds_settings_fingerprints_and_curves(launch):
    assert (launch.run.info.status, launch.run.info.run_name) == ("FINISHED", "first")
    parameters = launch.run.data.params
    assert (parameters["method.width"], parameters["cluster.workers"]) == ("32", "2")
    assert len(parameters["sha256.data.parallel.0.train.de"]) == 64
    for key in ("train/loss", "throughput/tokens_per_second", "valid/bleu", "valid/fr-en/bleu"):
        points = sorted((m.step, m.value) for m in launch.client.get_metric_history(launch.id, key))
        assert points == [(record["step"], record[key]) for record in records(launch.folder, key)]
        assert points[-1][0] == 200


def test_mlflow_holds_the_tables_and_a_model_that_gives_them(launch, tmp_path):
    model = download_artifacts(f"{launch.run.info.artifact_uri}/model", dst_path=tmp_path)
    rows = denoisemt.evaluate(model)
    table, samples = (
        launch.client.load_table(launch.run.info.experiment_id, f"tables/{name}.json", [launch.id])
        for name in ("scores", "samples")
    )
    assert table.via.isna().all()
    assert table.assign(via=None).to_dict("records") == [pytest.approx(vars(row)) for row in rows]
    assert launch.run.data.metrics["test/de-fr/chrf"] == round(rows[4].chrf, 2)
    assert launch.run.data.metrics["test/chrf"] == round(sum(r.chrf for r in rows[:4]) / 4, 2)
    for sample in samples.itertuples():
        answer = denoisemt.load(model).translate([sample.input], *sample.direction.split("-"))
        assert answer == [sample.prediction]
    assert list(samples.direction) == [row.direction for row in rows for _ in range(10)]


def test_a_variant_of_evaluate_leaves_the_runs_scores_alone(launch):
    before = (launch.folder / "eval/test/scores.json").read_bytes()
    denoisemt.evaluate(launch.folder, ["decode.steps=1"])
    assert (launch.folder / "eval/test/scores.json").read_bytes() == before
    (variant,) = launch.folder.glob("eval/test-*")
    assert json.loads((variant / "settings.json").read_text())["decode"]["steps"] == 1
    assert len((variant / "de-en.txt").read_text().splitlines()) == 200


def test_the_same_job_again_trains_nothing_and_logs_nothing_twice(launch):
    transcript = (launch.folder / "ray.log").read_bytes()
    again = denoisemt.train("demo", launch.overrides)
    assert (again.mlflow_run_id, len(again.scores)) == (launch.id, 6)
    assert (launch.folder / "ray.log").read_bytes() == transcript
    for key, points in (("valid/bleu", 2), ("test/bleu", 1)):
        assert len(launch.client.get_metric_history(launch.id, key)) == points


def test_a_finished_run_can_be_sent_to_another_store(launch, tmp_path):
    copy = shutil.copytree(launch.root, tmp_path / "50%? moved")
    (copy / "mlflow.db").unlink()
    sent = denoisemt.train("demo", launch.overrides | {"run.root": copy})
    assert MlflowClient(sent.tracking_uri).get_run(sent.mlflow_run_id).data.metrics == (
        launch.run.data.metrics
    )
    assert list(tmp_path.iterdir()) == [copy]


def test_other_settings_or_text_are_refused_by_name(launch):
    def content():
        return {path: path.read_bytes() for path in launch.folder.rglob("*.*") if path.is_file()}

    before = content()
    other = {"method.width": 64, "data.parallel.0.valid": ["test.de", "test.en"]}
    with pytest.raises(InputError, match=r"method.width was 32, now 64; .*0.valid.de has changed"):
        denoisemt.train("demo", launch.overrides | other)
    assert content() == before


def test_a_folder_that_is_in_use_or_not_resumable_is_left_alone(launch):
    with lock_folder(launch.folder), pytest.raises(InputError, match="another launch is training"):
        denoisemt.train("demo", launch.overrides)
    (launch.root / "notes").mkdir()
    (launch.root / "notes/config.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists and is not a run"):
        denoisemt.train("demo", launch.overrides | {"run.name": "notes"})
    shutil.copytree(launch.folder, launch.root / "pruned", ignore=lambda *_: ["checkpoints"])
    with pytest.raises(InputError, match="has a model but no checkpoint"):
        denoisemt.train("demo", launch.overrides | {"run.name": "pruned"})


@pytest.mark.slow
def test_more_steps_go_on_in_the_same_mlflow_run(launch):
    """Last, as it changes the run. It also has another number of workers."""
    run = denoisemt.train("demo", launch.overrides | {"train.steps": 240, "cluster.workers": 1})
    assert run.mlflow_run_id == launch.id
    assert checkpoints.latest(run.folder)[1].step == 240
    steps = sorted(m.step for m in launch.client.get_metric_history(launch.id, "train/loss"))
    assert steps == [1, *range(20, 241, 20)]
    data = launch.client.get_run(launch.id).data
    assert (data.params["train.steps"], data.tags["resumed.train.steps"]) == ("200", "240")
    assert data.metrics["test/de-en/chrf"] == round(run.scores[0].chrf, 2)
