"""The manual's commands for a head and a node that are started by hand, run as they are written."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

import denoisemt
import testbed
from bare import SMALL
from denoisemt.runs.job import read_job
from sweeping import ONE_PAIR
from testbed import CHECKOUT, Host, address

pytestmark = pytest.mark.cluster

# Each machine has one CPU, so that two workers need both, and it has no token yet.
MACHINE = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}', "HEAD": address("head")}
MACHINE["RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES"] = str(testbed.OBJECT_STORE_BYTES)
PREFIX = "set -e; unset RAY_AUTH_MODE RAY_AUTH_TOKEN\n"


def install(host):
    (packages,) = host.disk.glob("python/lib/*/site-packages")
    (packages / "denoisemt.pth").write_text(f"{CHECKOUT}/platform\n")
    for name in ("ray", "denoisemt"):
        script = Path(sys.executable).with_name(name).read_text().partition("\n")[2]
        (host.disk / "python/bin" / name).write_text(f"#!/usr/bin/env python\n{script}")
        (host.disk / "python/bin" / name).chmod(0o755)
    with (host.disk / "hosts").open("w") as hosts:  # as Debian and Ubuntu write it
        hosts.write(f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n")


def shell(host, commands, **variables):
    status = host.start("bash", "-c", PREFIX + commands, env=MACHINE | variables).wait(900)
    output = (host.disk / "output.log").read_text()
    assert status == 0, output
    return output


def test_a_job_in_any_folder_trains_across_two_machines(tmp_path):
    section = (CHECKOUT / "docs/clusters.md").read_text().split("## Your own machines")[1]
    on_head, on_node, submit = re.findall(r"```bash\n(.*?)```", section, re.DOTALL)[:3]
    (folder := tmp_path / "mine").mkdir()
    job = read_job("demo", SMALL | ONE_PAIR | {"cluster.workers": 2, "train.steps": 20})[0]
    (folder / "job.yaml").write_text(yaml.safe_dump(job.tree))

    testbed.make_network()
    with ExitStack() as cleanup:
        cleanup.callback(subprocess.run, ["ip", "link", "delete", "switch"], check=True)
        head, node, laptop = hosts = [Host(x, tmp_path / x) for x in ("head", "worker", "mlflow")]
        for host in hosts:
            cleanup.callback(host.pull_plug)
            install(host)
        printed = shell(head, on_head)
        token = (head.disk / "home/.ray/auth_token").read_text().strip()
        assert token in printed
        shell(node, on_node, TOKEN=token)
        log = shell(laptop, submit, TOKEN=token, FOLDER=str(folder), SHARED=f"{tmp_path}/runs")

    assert "with 2 workers" in log
    assert not list(tmp_path.glob("*/ray/session_2*/runtime_resources/pip/*"))
    assert re.search(
        rf"Fetch the model: +rsync .*@{address('head')}:{tmp_path}/runs/job/model/", log
    )
    assert re.search(
        r"Serve MLflow: +denoisemt ui runs-.*\nOpen MLflow: +http://127.0.0.1:5000/", log
    )
    assert denoisemt.load(tmp_path / "runs/job").languages == ("de", "en")
