"""Runs behind a storage URI. These tests use fsspec's `local://`; the cluster's tests use S3."""

import gzip
import itertools
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pandas
import pytest
import torch
from fsspec.implementations.local import LocalFileSystem

import denoisemt
from bare import pairs_of, prepared, small_job
from denoisemt import InputError, TrainingError
from denoisemt.base import locks
from denoisemt.base.credentials import one_line, without_credentials
from denoisemt.base.locks import lock_folder
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Remote, locate
from denoisemt.runs.job import load_job
from denoisemt.runs.record import RunRecord, save_config
from denoisemt.training import checkpoints
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test
from sweeping import small_space, train_bare

CPU = Peers(torch.device("cpu"))
# Each root prepares its own corpus, so a few pairs serve better than the demo.
FILES = {
    "train": ["train.de", "train.en"],
    "valid": ["test.de", "test.en"],
    "test": ["test.de", "test.en"],
}
FEW_PAIRS = {
    "data.root": Path(__file__).parents[1] / "stored/1/text",
    "data.parallel": [{"languages": ["de", "en"], **FILES}],
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(locks, "RENEWAL_SECONDS", 0.05)


@pytest.fixture(params=["", "local://"])
def place(request, tmp_path):
    return locate(f"{request.param}{tmp_path}/mes essais")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("s3://key:se/c+r@t@bucket/a?region=eu", "s3://bucket/a?region=eu"),
        ("https://token@host/a b@c", "https://host/a b@c"),
        ("https://h/a.gz?X-Amz-Signature=1&v=2&X-Amz-Credential=3", "https://h/a.gz?v=2"),
        ("at postgresql://db/runs?password=x now", "at postgresql://db/runs now"),
        ("http://host:5000/a@b", "http://host:5000/a@b"),
        ("abfs://box@account.dfs.core.windows.net/a", "abfs://box@account.dfs.core.windows.net/a"),
    ],
)
def test_credentials_are_left_out_of_text(given, shown):
    assert without_credentials(given) == shown


def test_a_long_error_loses_its_secret_before_it_is_cut():
    error = OSError("x" * 380 + "\n  s3://key:a-long-secret@bucket/" + "y" * 50)
    assert one_line(error) == "x" * 380 + " s3://bucket/yyyyyyy"


def test_a_uri_keeps_its_options_and_hides_its_secret():
    run = locate("s3://key:se/cret@bucket/a%3Fb/?region=eu&token=1") / "c/../d"
    assert f"{run} {run.parent!r}" == "s3://bucket/a%3Fb/d?region=eu s3://bucket/a%3Fb?region=eu"
    assert run.uri == "s3://key:se%2Fcret@bucket/a%3Fb/d?region=eu&token=1"
    assert locate(run.uri) == run


def test_an_unknown_kind_of_storage_is_named():
    with pytest.raises(InputError, match=r"^tape://shelf: this storage cannot be opened"):
        denoisemt.load("tape://me:secret@shelf/run")


def test_a_run_behind_a_uri_resumes_on_another_node_and_is_read_from_there(root, tmp_path):
    settings = FEW_PAIRS | {"train.steps": 12, "train.checkpoint_every": 5, "decode.lengths": 1}
    local = small_job(root, "beside-a-uri", overrides=settings)
    save_config(local)
    digests = train_and_test(local.plan(local.prepare().folder), CPU)

    job = small_job(f"local://{tmp_path}/runs", "run", overrides=settings)
    corpus = job.prepare()
    RunRecord(corpus.fingerprints, {}).save(job.folder)
    save_config(job)
    plan = job.plan(corpus.folder)
    assert isinstance(plan.folder, Remote)
    first = Trainer(plan, CPU)
    for _ in range(7):
        first.advance()
    shutil.rmtree(tmp_path / "cache")
    assert train_and_test(plan, CPU) == digests
    assert len(checkpoints.listed(job.folder)) == checkpoints.KEEP

    uri = str(job.folder)
    assert denoisemt.evaluate(uri, split="valid") == denoisemt.evaluate(local.folder, split="valid")
    assert (tmp_path / "runs/run/eval/valid/scores.json").exists()
    assert {row.difference for row in denoisemt.compare(uri, local.folder)} == {0}
    tuned = small_job(root, "from-a-uri", overrides=FEW_PAIRS | {"train.init_from": uri})
    assert Trainer(tuned.plan(tuned.prepare().folder), CPU).trained.config.earlier_pairs


@pytest.mark.slow
def test_a_sweep_behind_a_uri_gives_its_report(tmp_path):
    space = small_space(axes={"train.learning_rate": [1e-6, 0.02]}, settings={"train.steps": 30})
    train_bare(space, {"run.root": f"local://{tmp_path}"})
    store = {"tracking.uri": f"sqlite:///{tmp_path}/mlflow.db"}
    done = denoisemt.sweep(space, {"run.root": f"local://{tmp_path}"} | store)
    assert done.report.scores.p.notna().any()
    assert (
        denoisemt.report(str(done.folder)).markdown == denoisemt.report(tmp_path / "sweep").markdown
    )


def test_data_behind_a_uri_takes_globs_and_is_read_again_when_it_changes(tmp_path):
    for name, text in {"a.de": "eins", "a.en": "one", "b.de": "zwei", "b.en": "two"}.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    entry = {"languages": ["de", "en"], "train": ["*.de.gz", "*.en.gz"]}
    job = {"data": {"root": f"local://{tmp_path}", "parallel": [entry]}}
    place = {"run.root": tmp_path / "runs"}
    assert pairs_of(prepared(job, place)) == [("eins", "one"), ("zwei", "two")]
    (tmp_path / "b.en.gz").write_bytes(gzip.compress(b"a pair"))
    assert pairs_of(prepared(job, place))[1] == ("zwei", "a pair")
    with pytest.raises(InputError, match=r"^local://.*/absent.tsv: No such file"):
        prepared(job, place | {"data.parallel.0.train": "absent.tsv"})


def test_a_copy_of_a_hub_data_set_may_lie_behind_a_uri(tmp_path):
    (tmp_path / "org/set/de-en").mkdir(parents=True)
    table = pandas.DataFrame({"translation": [{"de": "eins", "en": "one"}]})
    table.to_parquet(tmp_path / "org/set/de-en/train-00000-of-00001.parquet")
    entry = {"languages": ["de", "en"], "train": {"hub": "org/set", "config": "de-en"}}
    job = {"data": {"root": f"local://{tmp_path}", "parallel": [entry]}}
    assert pairs_of(prepared(job, {"run.root": tmp_path / "runs"})) == [("eins", "one")]


def test_only_one_of_several_simultaneous_launches_gets_the_lock(place):
    ready, done, inside = threading.Barrier(4), threading.Event(), []

    def launch(_):
        ready.wait()
        try:
            with lock_folder(place):
                inside.append(1)
                done.wait(60)
        except InputError as error:
            refusals.append(str(error))
            if len(refusals) == 3:
                done.set()

    refusals = []
    list(ThreadPoolExecutor(4).map(launch, range(4)))
    assert inside == [1]
    assert refusals == [f"another launch is training {place}; choose another run.name"] * 3
    with lock_folder(place) as again:
        assert again.is_held()


class Interleaved(LocalFileSystem):
    """A local file system that lets a test act before each `info` call."""

    protocol = "interleaved"
    turns = iter(())

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("interleaved://"))

    def info(self, path, **options):
        next(Interleaved.turns, None)
        return super().info(path, **options)


def test_a_run_s_folder_may_appear_at_any_moment_while_it_is_being_locked(tmp_path):
    def other_launch(folder, calls):
        yield from range(calls)
        RunRecord({}, {}).save(folder)

    fsspec.register_implementation("interleaved", Interleaved)
    for calls in itertools.count():
        folder = tmp_path / str(calls)
        Interleaved.turns = other_launch(folder, calls)
        with lock_folder(locate(f"interleaved://{folder}")) as held:
            assert held.is_held()
        if not (
            folder / "run.json"
        ).exists():  # the other launch has now come before each call in turn
            break
    assert calls > 5


@pytest.mark.parametrize("name", ["", "thesis.txt"])
def test_what_is_not_a_run_is_refused_and_left_alone(place, name):
    write_text(place / name, "mine")
    with pytest.raises(InputError, match="mes essais exists and is not a run"), lock_folder(place):
        pass
    assert (place / name).read_text() == "mine"
    assert [each.name for each in place.glob("*")] == ([name] if name else [])


def test_the_lease_of_a_dead_launch_expires(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2)
    folder, began = locate(f"local://{tmp_path}/run"), time.time()
    write_text(folder / ".lock-lease-dead", "")
    with lock_folder(folder) as held:
        assert held.is_held()
        assert time.time() - began >= locks.LEASE_SECONDS - 0.1


def test_workers_that_outlive_their_launch_write_nothing(place):
    job = small_job(str(place), "run", overrides=FEW_PAIRS | {"train.checkpoint_every": 1})
    with lock_folder(job.folder) as held:
        orphan = Trainer(job.plan(job.prepare().folder, held), CPU)
        orphan.advance()
        RunRecord({}, {}).save(job.folder)
    before = (job.folder / "metrics.jsonl").read_bytes(), checkpoints.listed(job.folder)
    with (
        lock_folder(job.folder),
        pytest.raises(TrainingError, match="another launch has taken over"),
    ):
        orphan.advance()
    assert ((job.folder / "metrics.jsonl").read_bytes(), checkpoints.listed(job.folder)) == before


def test_relative_paths_are_resolved_at_launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = load_job("multi30k-diffusion", ["run.root=out", "data.root=text"])
    save_config(job)
    monkeypatch.chdir("/")
    again = load_job(tmp_path / "out/multi30k-diffusion/config.yaml")
    assert (again.folder, again.data.root) == (job.folder, str(tmp_path / "text"))
    assert job.folder == tmp_path / "out/multi30k-diffusion"
