"""The files that start a cluster, or send a job to one."""

import ipaddress
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import version

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.dashboard.consts import RAY_JOB_START_TIMEOUT_SECONDS_ENV_VAR as JOB_START_LIMIT

from denoisemt.runs.job import load_job
from testbed import CHECKOUT


def read(name):
    return yaml.safe_load((CHECKOUT / name).read_text())


def lines(name):
    return [line for line in (CHECKOUT / name).read_text().splitlines() if line[:1] != "#"]


def test_nodes_install_the_tested_version_of_each_dependency():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    tested = dict(line.split("==") for line in lines("constraints.txt"))
    names = [re.match(r"([\w-]+)(\[.*?\])?", each) for each in project["dependencies"]]
    pinned = [f"{name[0]}=={tested[name[1]]}" for name in names]
    assert lines(read("jobs/runtime_env.yaml")["pip"]) == pinned
    # KubeRay passes this text through bash, so it can name no file by a variable.
    text = read("jobs/kuberay/rayjob.yaml")["spec"]["runtimeEnvYAML"]
    assert (yaml.safe_load(text)["pip"], set(text) & set("$`")) == (pinned, set())


def test_each_wmt_job_fits_on_one_node_of_the_cluster():
    gpus = read("cluster.yaml")["available_node_types"]["gpu"]["resources"]["GPU"]
    workers = [load_job(path).cluster.workers for path in CHECKOUT.glob("jobs/wmt14-*.yaml")]
    assert max(workers) == gpus > 1


def test_neither_cluster_cuts_the_install_of_torch_short():
    spec = read("jobs/kuberay/rayjob.yaml")["spec"]
    seconds = read("jobs/runtime_env.yaml")["config"]["setup_timeout_seconds"]
    assert seconds >= 1800
    assert yaml.safe_load(spec["runtimeEnvYAML"])["config"] == {"setup_timeout_seconds": seconds}
    # The head has a limit of its own on a job's start, which includes the install.
    limit = {"name": JOB_START_LIMIT, "value": str(seconds)}
    assert (
        limit in spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["env"]
    )
    assert (
        f"{JOB_START_LIMIT}={seconds} ray start"
        in read("cluster.yaml")["head_start_ray_commands"][-1]
    )


def test_no_node_gets_rays_default_image_whose_driver_is_too_old():
    for kind in read("cluster.yaml")["available_node_types"].values():
        assert "nvidia-driver-gpu-ubuntu-24.04/latest" in kind["node_config"]["ImageId"]


def test_both_clusters_ask_for_a_token():
    assert read("cluster.yaml")["auth_mode"] == "token"
    cluster = read("jobs/kuberay/rayjob.yaml")["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}


def test_cluster_yaml_meets_rays_schema_and_opens_no_port():
    config = prepare_config(read("cluster.yaml"))
    validate_config(config)
    assert config["docker"]["image"].startswith(f"rayproject/ray:{version('ray')}-")
    kinds = config["available_node_types"]
    assert kinds["gpu"]["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert kinds["gpu"]["min_workers"] < kinds["gpu"]["max_workers"]
    assert "InstanceMarketOptions" not in kinds["head"]["node_config"]
    # For any kind without a group, Ray makes one that is open to the world.
    assert all(kind["node_config"]["SecurityGroupIds"] for kind in kinds.values())
    assert config["provider"]["use_internal_ips"]
    addresses = re.findall(r"\d+\.\d+\.\d+\.\d+", yaml.safe_dump(config))
    listening, metadata = map(ipaddress.ip_address, addresses)
    assert (listening.is_loopback, metadata.is_link_local) == (True, True)


def test_the_rayjob_names_a_job_that_fits_its_workers(tmp_path):
    spec = read("jobs/kuberay/rayjob.yaml")["spec"]
    _, _, _, _, name, *overrides = shlex.split(spec["entrypoint"])
    (group,) = spec["rayClusterSpec"]["workerGroupSpecs"]
    job = load_job(name, [*overrides, f"run.root={tmp_path}"])
    pod = group["template"]["spec"]
    assert job.cluster.workers == int(pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])
    assert job.train.batch_size / job.cluster.workers / job.train.accumulation <= 256
    assert pod["nodeSelector"] == {"nvidia.com/gpu.product": "NVIDIA-L40S"}
    assert spec["rayClusterSpec"]["rayVersion"] == version("ray")
    variables = yaml.safe_load(spec["runtimeEnvYAML"])["env_vars"]
    assert variables.items() >= read("jobs/runtime_env.yaml")["env_vars"].items()


@pytest.mark.parametrize(
    ("change", "refused"),
    [
        ("platform.mac_ver, platform.machine = lambda: ['14.1'], lambda: 'arm64'", False),
        ("platform.mac_ver, platform.machine = lambda: ['13.6'], lambda: 'arm64'", True),
        ("platform.mac_ver, platform.machine = lambda: ['15.0'], lambda: 'x86_64'", True),
        ("sys.platform = 'win32'", True),
        ("sys.version_info = 3, 15, 0", True),
        ("sys.version_info = 3, 10, 9", True),
    ],
)
def test_make_install_refuses_a_platform_without_wheels_in_one_line(tmp_path, change, refused):
    # This Python runs the check as if on another platform, and stops at the next command.
    python = tmp_path / "python"
    check = f"import platform, sys; {change}; exec(sys.argv[1])"
    python.write_text(
        f'[ "$1" = -c ] || {{ echo installing; exit 1; }}; {sys.executable} -c "{check}" "$2"'
    )
    command = ["make", "install", f"PYTHON=sh {python}", f"VENV={tmp_path}/venv"]
    alone = {"PATH": os.environ["PATH"]}  # Under `make test`, it would inherit that make's flags.
    done = subprocess.run(command, cwd=CHECKOUT, env=alone, capture_output=True, text=True)
    assert done.stderr.startswith("denoisemt needs Python 3.11 to 3.14") == refused
    assert ("installing" in done.stdout.splitlines()) != refused
