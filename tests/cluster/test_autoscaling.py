"""Ray's real autoscaler, starting from a head with no CPU. Run by `make test-cluster`."""

import gzip
import json
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from mlflow import MlflowClient

import commands
import denoisemt
import testbed
from bare import SMALL
from commands import wait_until
from denoisemt.training import checkpoints

pytestmark = pytest.mark.cluster

# Each type's resources and its most nodes. The GPU is only claimed. The whole cluster has at most
# two nodes, although the types allow three.
NODE_TYPES = {"cpu": ({"CPU": 1}, 2), "gpu": ({"CPU": 1, "GPU": 1}, 1)}
# What a command does before it trains. It imports no torch, and so takes seconds.
JOIN = """
import contextlib, json, pathlib, sys
from denoisemt.base.locks import lock_folder
from denoisemt.cluster import capacity, joining, launch, settings

capacity.JOINING_SECONDS = 0
folder, runs, keys = json.loads(sys.argv[1])
placement = launch.Placement.of(settings.ClusterSettings(**keys), runs)
with lock_folder(pathlib.Path(folder)) as lock, contextlib.ExitStack() as cleanup:
    allotment = joining.join(placement, lock, cleanup)
    print(f"gpu={allotment.gpu} runs={allotment.runs} workers={allotment.workers}")
"""
# Asks for some CPUs until its input ends. Only one can be placed.
OTHER_JOB = """
import sys, ray

ray.init(sys.argv[1])
group = ray.util.placement_group([{"CPU": (cpus := int(sys.argv[2]))}])
assert cpus > 1 or group.wait(600)
print("asked", flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with testbed.local_head(tmp_path_factory.mktemp("head"), NODE_TYPES, max_workers=2) as head:
        yield head


@pytest.fixture
def cluster(head):
    """The cluster, with no worker node."""
    remove_workers(head)
    return head


def workers(head):
    """Return the type and the raylet process of each worker node."""
    found = []
    for raylet in commands.titled("raylet/raylet ", head.mark):
        with suppress(psutil.Error):
            if kind := raylet.environ().get("RAY_NODE_TYPE_NAME"):
                found.append((kind, raylet))
    return found


def kinds(head):
    return sorted(kind for kind, _ in workers(head))


def remove_workers(head):
    def removed():
        for _, raylet in workers(head):
            with suppress(psutil.NoSuchProcess):
                raylet.terminate()
        return not workers(head)

    wait_until(removed)


def join(head, runs=1, wrapper=(), **keys):
    request = json.dumps([str(head.home / "root/run"), runs, keys | {"address": head.address}])
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 600}
    command = [*wrapper, "python", "-c", JOIN, request]
    return subprocess.run(command, env=head.env, cwd=testbed.CHECKOUT / "platform", **merged).stdout


@pytest.fixture(scope="module")
def multi30k(real_data, tmp_path_factory):
    """Settings for a tiny model on all of Multi30k's de-en, scored on 16 lines."""
    folder = tmp_path_factory.mktemp("multi30k")
    for file in (real_data / "multi30k").glob("*.gz"):
        lines = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
        kept = lines if file.name.startswith("train") else lines[:16]
        (folder / file.name).write_bytes(gzip.compress(b"".join(kept), 1))
    return SMALL | {
        "cluster.workers": 2,
        "data.root": str(folder),
        "data.parallel.2": None,
        "data.parallel.1": None,
        "tokenizer.vocab_size": 1000,
        "method.zero_resource": 0,
        "run.root": str(folder / "runs"),
        "train.steps": 120,
        "train.max_minutes": None,
        "train.precision": "float32",
        "train.checkpoint_every": 20,
        "decode.lengths": 1,
    }


def train(settings, name, *more):
    pairs = (f"{key}={'null' if value is None else value}" for key, value in settings.items())
    return "-m", "denoisemt", "train", "multi30k-diffusion", *pairs, f"run.name={name}", *more


def recorded(settings, condition):
    client = MlflowClient(f"sqlite:///{settings['run.root']}/mlflow.db")
    return client.search_runs([e.experiment_id for e in client.search_experiments()], condition)


def test_workers_that_exceed_the_whole_clusters_limit_are_refused(cluster):
    command = commands.small_train("runs", "greedy", "cluster.workers=3")
    log = cluster.jobs.run("greedy", "-m", "denoisemt", *command, succeeds=False)
    assert "error: cluster.workers=3 needs 3 CPUs, but the cluster has room for 0" in log
    assert "cannot grow large enough" in log
    assert "exit code 2" in log
    assert kinds(cluster) == []


def test_a_worker_larger_than_any_node_is_refused(cluster):
    log = join(cluster, workers=1, cpus_per_worker=2)
    assert "InputError: cluster.workers=1 needs 2 CPUs (cluster.cpus_per_worker=2, on one" in log
    assert kinds(cluster) == []


def test_as_many_trials_run_as_the_cluster_can_grow_to(cluster):
    log = join(cluster, runs=5, workers=1, gpu=False)
    assert "gpu=False runs=2" in log


def test_a_new_node_that_cannot_see_the_root_is_refused(cluster):
    root = cluster.home / "root"
    root.mkdir(exist_ok=True)
    private_root = "unshare", "--mount", "bash", "-c", f'mount -t tmpfs none {root} && "$@"', "-"
    log = join(cluster, wrapper=private_root, workers=1, gpu=False)
    assert f"InputError: the node 127.0.0.1 cannot see {root}/run; set run.root" in log


@contextmanager
def other_job(head, cpus):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = ["python", "-c", OTHER_JOB, head.address, str(cpus)]
    with subprocess.Popen(command, env=head.env, **pipes) as other:
        assert b"asked\n" in other.stdout
        yield
        other.communicate()


def test_a_run_is_not_refused_for_room_that_another_job_holds(cluster):
    with other_job(cluster, cpus=1):
        assert "gpu=False runs=1" in join(cluster, workers=2, gpu=False)


def test_gpu_auto_starts_the_only_node_type_with_a_gpu(cluster, multi30k):
    log = cluster.jobs.run("gpu", *train(multi30k, "gpu", "cluster.workers=1"), succeeds=False)
    assert "needs 1 GPU and 1 CPU. The autoscaler is starting 1 of type gpu" in log
    assert kinds(cluster) == ["gpu"]
    assert re.search(r"^error: .*(CUDA|NCCL)", log, re.MULTILINE | re.IGNORECASE), log
    assert "restart 1" not in log


def test_a_plain_job_gets_the_defaults_of_the_gpu_that_the_cluster_can_add(cluster, multi30k):
    settings = {key: multi30k[key] for key in multi30k if not key.startswith("train.batch")}
    command = train(settings, "plain", "cluster.workers=1", "run.defaults=adaptive")
    assert "train.batch_tokens=8000" in cluster.jobs.run("plain", *command, succeeds=False)


def test_a_run_grows_the_cluster_and_a_lost_node_is_replaced(cluster, multi30k):
    log = cluster.jobs.run("undisturbed", *train(multi30k, "undisturbed"))
    assert "needs 2 CPUs. The autoscaler is starting 2 of type cpu" in log
    (undisturbed,) = recorded(multi30k, "run_name = 'undisturbed'")
    assert undisturbed.info.status == "FINISHED"
    assert undisturbed.data.metrics["test/de-en/chrf"] > 0
    assert {"test/de-en/bleu", "test/de-en/ter"} <= undisturbed.data.metrics.keys()

    root = Path(multi30k["run.root"])
    job = cluster.jobs.submit("interrupted", *train(multi30k, "interrupted"))
    wait_until(lambda: job.poll() is not None or checkpoints.listed(root / "interrupted"))
    (_, lost), _ = workers(cluster)
    for process in (lost, *lost.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    log = job.communicate(timeout=900)[0]
    assert job.returncode == 0, log
    assert "restart 1 of 5" in log
    assert len(workers(cluster)) == 2
    names = "undisturbed", "interrupted"
    first, second = ((root / name / "model/model.safetensors").read_bytes() for name in names)
    assert first == second


def test_a_sweep_grows_the_cluster_and_leaves_its_scores_in_mlflow(cluster, multi30k):
    settings = multi30k | {"cluster.workers": 1, "cluster.gpu": False, "train.steps": 20}
    axes = {"train.learning_rate": [0.001, settings.pop("train.learning_rate")]}
    space = cluster.home / "rates.yaml"
    document = {"job": "multi30k-diffusion", "settings": settings, "axes": axes}
    space.write_text(yaml.safe_dump(document, sort_keys=False))
    log = cluster.jobs.run("sweep", "-m", "denoisemt", "sweep", space)
    assert "The autoscaler is starting 2 of type cpu" in log
    trials = recorded(multi30k, "tags.`sweep.status` = 'finished'")
    assert ["test/de-en/bleu" in each.data.metrics for each in trials] == [True, True]
    assert denoisemt.report(f"{multi30k['run.root']}/rates").best


def test_version_1_of_the_autoscaler_is_judged_by_the_nodes_that_it_starts(tmp_path):
    with testbed.local_head(tmp_path, NODE_TYPES, autoscaler_v2=False, max_workers=2) as old:
        assert "gpu=True runs=1" in join(old, runs=3, workers=1)
        assert kinds(old) == ["gpu"]
        assert "InputError: cluster.workers=2 needs 2 GPUs" in join(old, workers=2, gpu=True)


def test_by_default_a_run_gets_all_the_gpus_of_a_node(tmp_path):
    with testbed.local_head(tmp_path, cpus=4, gpus=3) as head:
        assert "gpu=True runs=1 workers=3" in join(head)


def test_a_run_does_not_warn_of_another_jobs_wait(tmp_path):
    settings = "cluster.workers=1", "train.steps=100000", "train.max_minutes=0.5"
    with testbed.local_head(tmp_path) as head, other_job(head, cpus=2):
        log = head.jobs.run("own", "-m", "denoisemt", *commands.small_train("runs", "a", *settings))
    assert "waiting for the cluster" not in log
