"""Two Ray nodes that share nothing but S3 and a tracking server. Run by `make test-cluster`."""

import itertools
import json
import os
import re
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
import yaml
from mlflow import MlflowClient

import commands
import denoisemt
import testbed
from bare import SMALL, records
from commands import wait_until
from denoisemt import InputError
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import locate
from denoisemt.data.demo.files import demo_folder
from denoisemt.training import checkpoints
from sweeping import small_space
from testbed import ENDPOINT, SECRET, STORAGE, TRACKING, Host, address, answers

pytestmark = pytest.mark.cluster

ROOT = "s3://research/runs"
JOBS = {
    "demo": SMALL | {"train.steps": 400},
    "demo-unsupervised": {
        "method.width": 32,
        "method.iteration_steps": 100,
        "method.back_translator": "frozen",
        "method.lambda_adv": 1,
        "method.discriminator_width": 16,
        "train.steps": 300,
        "train.batch_size": 32,
        "train.validation_lines": 16,
    },
}
GREEDY = {"cluster.gpu": True, "cluster.workers": 2}
COMMON = {"run.root": ROOT, "data.root": "s3://research/text", "tracking.uri": TRACKING}


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    from pyarrow.fs import S3FileSystem

    here, hosts, numbers = tmp_path_factory.mktemp("hosts"), {}, itertools.count()

    def boot(name):
        hosts[name] = Host(name, here / f"{name}-{next(numbers)}")
        return hosts[name]

    def has_bucket():
        with suppress(OSError):
            S3FileSystem(endpoint_override=ENDPOINT, allow_bucket_creation=True).create_dir(
                "research"
            )
            write_text(locate("s3://research/ready"), "yes")
            return True

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name, value in (testbed.QUIET | STORAGE | {"XDG_CACHE_HOME": str(here)}).items():
            patch.setenv(name, value)
        testbed.make_network()
        try:
            testbed.start_s3(boot("s3"))
            testbed.start_mlflow(boot("mlflow"))
            testbed.start_node(boot("head"))
            wait_until(lambda: answers(address("head"), 8265), 120)
            testbed.start_node(boot("worker"))
            wait_until(lambda: answers(address("mlflow"), 5000) and has_bucket(), 120)
            for file in demo_folder(here).iterdir():
                (locate("s3://research/text") / file.name).upload(file)
            jobs = testbed.Jobs(f"http://{address('head')}:8265")
            yield SimpleNamespace(hosts=hosts, boot=boot, jobs=jobs, here=here)
        finally:
            for host in hosts.values():
                host.pull_plug()
            subprocess.run(["ip", "link", "delete", "switch"], check=True)


def train(job, name, more=None):
    settings = JOBS[job] | COMMON | {"run.name": name, "train.checkpoint_every": 20} | (more or {})
    return "-m", "denoisemt", "train", job, *(f"{k}={v}" for k, v in settings.items())


def recorded(name):
    """Return the only MLflow run of this name."""
    (run,) = MlflowClient(TRACKING).search_runs(["1"], f"run_name = '{name}'")
    return run


def outcome(name):
    """Return a run's weights and loss curve, after checking that MLflow has the same curve."""
    run, folder = recorded(name), locate(ROOT) / name
    curve = [(each["step"], each["train/loss"]) for each in records(folder, "train/loss")]
    points = MlflowClient(TRACKING).get_metric_history(run.info.run_id, "train/loss")
    assert sorted((each.step, each.value) for each in points) == curve
    assert run.info.status == "FINISHED"
    model = (folder / "model/model.safetensors").read_bytes()
    return run.data.tags["weights.rank.0"], run.data.tags["weights.rank.1"], model, curve


def reach(name, step, job):
    def reached():
        assert job.poll() is None, job.stdout.read()
        saved = checkpoints.listed(locate(ROOT) / name)
        return saved and int(saved[0].stem.removeprefix("step-")) >= step

    wait_until(reached)


@pytest.fixture(scope="module")
def undisturbed(bed):
    return {job: bed.jobs.run(job, *train(job, job)) for job in JOBS}


def test_a_node_lacks_the_package_and_any_route_out(bed):
    worker = bed.hosts["worker"]
    assert worker.start("python", "-c", "import torch").wait() == 0
    assert worker.start("python", "-c", "import denoisemt.api").wait() == 1
    for host in bed.hosts.values():
        assert host.start("bash", "-c", "tail -n +2 /proc/net/route > routes").wait() == 0
        (route,) = (host.disk / "routes").read_text().splitlines()
        assert route.split()[:3] == ["eth0", "00004D0A", "00000000"]  # 10.77.0.0, no gateway


def test_both_methods_train_across_the_nodes_and_the_laptop_reads_them(bed, undisturbed):
    for job in JOBS:
        first, second, _, curve = outcome(job)
        assert first == second
        assert curve[-1][1] < curve[0][1] / 2
        assert "| en-fr" in undisturbed[job]
    for name in ("head", "worker"):
        assert len(list(bed.hosts[name].disk.glob("home/.cache/denoisemt/*/prepared/*"))) == 2

    rows = json.loads(commands.denoisemt("evaluate", f"{ROOT}/demo", "--json").stdout)
    assert round(rows[0]["bleu"], 2) == recorded("demo").data.metrics["test/de-en/bleu"]
    line = (locate("s3://research/text") / "test.de").read_bytes().splitlines()[0]
    answer = commands.denoisemt("translate", f"{ROOT}/demo", "--from=de", "--to=en", stdin=line)
    assert (locate(ROOT) / "demo/eval/test/de-en.txt").read_text().startswith(answer.stdout)


def test_a_node_that_dies_and_returns_changes_nothing(bed, undisturbed):
    job = bed.jobs.submit("struck", *train("demo", "struck"))
    reach("struck", 100, job)
    bed.hosts["worker"].pull_plug()
    log = ""
    while "waiting for the cluster" not in log:
        log += (line := job.stdout.readline())
        assert line, log
    assert "a worker or its node died; restart 1 of 5" in log
    testbed.start_node(bed.boot("worker"))
    log += job.communicate(timeout=600)[0]
    assert job.returncode == 0, log
    assert outcome("struck") == outcome("demo")


def test_a_stopped_job_resumes_and_no_second_launch_joins_it(bed, undisturbed):
    method = "demo-unsupervised"
    job = bed.jobs.submit("stopped", *train(method, "stopped"))
    reach("stopped", 20, job)
    with pytest.raises(InputError, match="another launch is training"):
        denoisemt.train(method, JOBS[method] | COMMON | {"run.name": "stopped"})
    assert "was stopped" in bed.jobs.call("stop", "stopped").communicate()[0]
    assert "The same command resumes" in job.communicate(timeout=120)[0]
    assert recorded("stopped").info.status == "KILLED"
    corpora = list(bed.hosts["head"].disk.glob("home/.cache/denoisemt/*/prepared/*/corpus/*"))
    before = [path.stat().st_ino for path in corpora]

    assert "Resuming at step" in bed.jobs.run("resumed", *train(method, "stopped"))
    assert outcome("stopped") == outcome(method)
    assert [path.stat().st_ino for path in corpora] == before != []


def test_a_tracking_server_that_vanishes_holds_up_nothing_and_misses_nothing(bed, undisturbed):
    job, host = bed.jobs.submit("unheard", *train("demo", "unheard")), bed.hosts["mlflow"]
    reach("unheard", 20, job)
    host.pull_plug()
    log = job.communicate(timeout=600)[0]
    assert job.returncode == 0, log
    assert "the same command sends it again" in log

    returned = bed.boot("mlflow")
    for name in ("mlflow.db", "mlartifacts"):
        (host.disk / name).rename(returned.disk / name)
    testbed.start_mlflow(returned)
    wait_until(lambda: answers(address("mlflow"), 5000), 120)
    assert "is complete" in bed.jobs.run("heard", *train("demo", "unheard"))
    points = MlflowClient(TRACKING).get_metric_history(
        recorded("unheard").info.run_id, "train/loss"
    )
    assert sorted((each.step, each.value) for each in points) == outcome("demo")[3]
    assert (
        recorded("unheard").data.metrics["test/bleu"] == recorded("demo").data.metrics["test/bleu"]
    )


def test_a_sweep_spreads_over_the_nodes_and_keeps_its_secret(bed):
    space = small_space(axes={"train.learning_rate": [0.001, 0.01]}, settings={"train.steps": 60})
    # The secret is in a file, as Ray itself logs a job's command line.
    private = f"s3://researcher:{SECRET}@research"
    space["settings"] |= {"run.root": f"{private}/runs", "data.root": f"{private}/text"}
    write_text(locate("s3://research/rates.yaml"), yaml.safe_dump(space))
    command = "-m", "denoisemt", "sweep", "s3://research/rates.yaml", f"tracking.uri={TRACKING}"
    log = bed.jobs.run("sweep", *command)
    assert log.count("1 finished") == 2
    assert denoisemt.report(f"{ROOT}/rates").best == "learning_rate=0.01"
    assert (locate(ROOT) / "rates/report/scores.png").read_bytes().startswith(b"\x89PNG")

    stored = [each for each in (locate(ROOT) / "rates").glob("**/*") if each.is_file()]
    kept = [bed.hosts["mlflow"].disk / "mlflow.db", *bed.here.glob("mlflow-*/mlartifacts/**/*.*")]
    logs = list(bed.here.glob("*/ray/session_2*/logs/**/*.*"))
    assert len(stored) > 20 < len(logs)
    assert "s3cr3t" not in log
    for file in (*stored, *kept, *logs):
        assert not (file.is_file() and b"s3cr3t" in file.read_bytes()), file


def test_reproduce_runs_as_a_job_and_stops_when_asked(bed):
    small = "train.steps=20", "method.width=16", "method.layers=1"
    places = f"run.root={ROOT}/papers", f"tracking.uri={TRACKING}", "tracking.experiment=papers"
    job = bed.jobs.submit("papers", "jobs/reproduce.py", "demo", *places, *small)
    assert any("Sweeping " in line for line in job.stdout)
    bed.jobs.call("stop", "papers").communicate()
    assert "Traceback" not in job.communicate(timeout=120)[0]
    assert denoisemt.load(f"{ROOT}/papers/demo").languages == ("de", "en", "fr")


def test_a_root_on_one_node_is_refused_with_the_remedy(bed):
    log = bed.jobs.run("local", *train("demo", "local", {"run.root": "runs"}), succeeds=False)
    assert re.search(r"10.77.0.12 cannot see \S+/runs/local; set run.root to a storage URI", log)
    assert "exit code 2" in log


def test_more_gpus_than_there_can_be_are_refused(bed):
    log = bed.jobs.run("greedy", *train("demo", "greedy", GREEDY), succeeds=False)
    assert "error: cluster.workers=2 needs 2 GPUs and 2 CPUs, but the cluster has room for 0" in log


def test_wrong_credentials_are_one_line_without_them(bed):
    place = "run.root=s3://researcher:hunter2@research/runs"
    refused = commands.denoisemt("train", "demo", place, status=2).stderr
    assert refused.startswith("error: s3://research/runs/")
    assert (refused.count("\n"), "hunter2" in refused) == (1, False)
