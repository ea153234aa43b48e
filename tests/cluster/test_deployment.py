"""The files that start a cluster, or send a job to one."""

import ipaddress
import re
import shlex
import tomllib
from importlib.metadata import version

import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from denoisemt.runs.job import load_job
from testbed import CHECKOUT


def read(name):
    return yaml.safe_load((CHECKOUT / name).read_text())


def test_nodes_install_what_the_package_needs():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    listed = (CHECKOUT / read("jobs/runtime_env.yaml")["pip"]).read_text().splitlines()
    assert [line for line in listed if not line.startswith("#")] == project["dependencies"]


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
    assert [ipaddress.ip_address(each).is_loopback for each in addresses] == [True]


def test_the_rayjob_names_a_job_that_fits_its_workers():
    spec = read("jobs/kuberay/rayjob.yaml")["spec"]
    _, _, _, _, name, *overrides = shlex.split(spec["entrypoint"])
    (group,) = spec["rayClusterSpec"]["workerGroupSpecs"]
    assert load_job(name, overrides).cluster.workers == group["maxReplicas"]
    assert spec["rayClusterSpec"]["rayVersion"] == version("ray")
    variables = yaml.safe_load(spec["runtimeEnvYAML"])["env_vars"]
    assert variables.items() >= read("jobs/runtime_env.yaml")["env_vars"].items()
