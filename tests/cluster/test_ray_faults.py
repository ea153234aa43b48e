"""Runs on a machine or a cluster that is broken, full or slow. Each starts Ray."""

import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
import torch

import commands

pytestmark = pytest.mark.slow

SHORT = "cluster.workers=1", "train.steps=2", "decode.steps=1", "decode.lengths=1"
# The node claims a GPU. Its one CPU is taken between the lines `take` and `free`.
CLUSTER = """
import sys, ray
from ray.util import placement_group, placement_group_table, remove_placement_group
ray.init("local", num_cpus=1, num_gpus=1, dashboard_port=int(sys.argv[1]),
         object_store_memory=10**8, log_to_driver=False)
print(ray.get_runtime_context().gcs_address, flush=True)
for line in sys.stdin:
    if line == "take\\n":
        taken = placement_group([{"CPU": 1}])
        ray.get(taken.ready())
    elif line == "free\\n":
        remove_placement_group(taken)
    pending = [id for id, group in placement_group_table().items() if group["state"] == "PENDING"]
    print(*pending, flush=True)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("cluster"), commands.free_port()
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": "of-this-test",
        **commands.LOCAL_RAY,
    } | commands.marked(str(home))
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER, str(port)],
        env=os.environ | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def pending_groups(command="look"):
            print(command, file=process.stdin, flush=True)
            return process.stdout.readline().split()

        def train_runs():
            browser = build_opener(ProxyHandler({}))
            browser.addheaders = [("Authorization", "Bearer of-this-test")]
            with browser.open(f"http://127.0.0.1:{port}/api/train/v2/runs/v1") as reply:
                return json.load(reply)["train_runs"]

        env["RAY_ADDRESS"] = process.stdout.readline().strip()
        yield SimpleNamespace(env=env, pending_groups=pending_groups, train_runs=train_runs)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_broken_gpu_set_up_is_named_and_not_restarted(cluster, root):
    arguments = commands.small_train(root, "no-cuda", *SHORT, "cluster.max_restarts=1")
    errors = commands.denoisemt(*arguments, "cluster.gpu=true", env=cluster.env, status=1).stderr
    assert "restart" not in errors
    assert errors.splitlines()[-1].startswith("error: worker 0 cannot start CUDA and NCCL: ")
    assert any(each in errors for each in ("not compiled with CUDA", "NVIDIA driver"))


def test_workers_wait_with_one_standing_request_and_the_dashboard_shows_the_run(cluster, root):
    cluster.pending_groups("take")
    arguments = commands.small_train(root, "waiting", *SHORT, "cluster.max_restarts=0")
    env = cluster.env | {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "1"}
    with commands.start(*arguments, "cluster.gpu=false", env=env) as process:
        try:
            commands.wait_until(lambda: cluster.pending_groups() or process.poll() is not None)
            first = cluster.pending_groups()
            time.sleep(5)
            later = cluster.pending_groups()
        finally:
            cluster.pending_groups("free")
        errors = process.communicate(timeout=600)[1].decode()
    assert process.returncode == 0, errors
    assert (len(first), later) == (1, first)
    (run,) = [each for each in cluster.train_runs() if each["name"] == "waiting"]
    assert (run["status"], len(run["attempts"][-1]["workers"])) == ("FINISHED", 1)


RESERVING = """
import time, ray
from denoisemt.cluster import capacity
from denoisemt.cluster.resources import choices
from denoisemt.cluster.settings import ClusterSettings

ray.init()
(allotment,) = choices(ClusterSettings(workers=1, gpu=False, cpus_per_worker=1))
for sizes, rounds in ([1], 100), ([1, 1], 3):
    for pause in range(rounds):
        with capacity.reserve(allotment, sizes):
            time.sleep(pause % 10 / 5000)
        assert (group := ray.util.placement_group([{"CPU": 1}])).wait(30), "the CPU is lost"
        ray.util.remove_placement_group(group)
"""


def test_a_reservation_that_ends_at_once_gives_its_cpu_back(cluster):
    subprocess.run([sys.executable, "-c", RESERVING], env=os.environ | cluster.env, check=True)


def test_a_worker_that_ray_kills_for_memory_is_named_as_that(root, tmp_path):
    memory = psutil.virtual_memory()
    if memory.available < 2**33:
        pytest.skip("needs 8 GiB of free memory")
    # Ray's processes need about 2 GiB of the 5, and other programs may grow meanwhile.
    env = commands.with_step(tmp_path, "(b'x' * 5 * 2**30, time.sleep(600))")
    env["RAY_memory_usage_threshold"] = str(1 - (memory.available - 5 * 2**30) / memory.total)
    arguments = commands.small_train(root, "hungry", *SHORT, "cluster.max_restarts=0")
    error = commands.denoisemt(*arguments, env=env, status=1).stderr.splitlines()[-1]
    assert error.startswith("error: Ray killed a worker because its node ran out of memory")


# A node registers only once its agent has, so Ray's first start times out.
STUCK_ONCE = """
import os, sys, time
if "dashboard/agent.py" in " ".join(sys.orig_argv) and not os.path.exists(__file__ + ".stuck"):
    open(__file__ + ".stuck", "w").close()
    time.sleep(600)
"""


def test_a_start_of_ray_that_times_out_is_tried_again(root, tmp_path):
    env = commands.marked(str(tmp_path)) | commands.customized(tmp_path, STUCK_ONCE)
    errors = commands.denoisemt(*commands.small_train(root, "slow-start", *SHORT), env=env).stderr
    assert "warning: Ray did not start: The current node timed out" in errors
    assert commands.survivors(str(tmp_path)) == []


def test_workers_start_without_the_fork_server_if_it_dies(root, tmp_path):
    dying = "import os, sys; sys.orig_argv[-1].endswith('.fork_server') and os._exit(1)"
    env = commands.customized(tmp_path, dying)
    output = commands.denoisemt(*commands.small_train(root, "cold", *SHORT), env=env)
    assert "| de-en " in output.stdout


def test_a_ray_that_never_starts_is_one_message(root, tmp_path):
    (folder := tmp_path / ("too-long-for-a-socket" * 5)).mkdir()
    arguments = commands.small_train(root, "no-start", *SHORT)
    errors = commands.denoisemt(*arguments, env={"RAY_TMPDIR": str(folder)}, status=1).stderr
    error = errors.splitlines()[-1]
    assert error.startswith("error: Ray did not start on this machine in 3 attempts: ")
    assert "AF_UNIX path" in error
