"""Hosts on a private network, each with a disk of its own: Ray nodes, S3 and MLflow.

Run as a script, it says what `make test-cluster` lacks on this machine.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

import commands

CHECKOUT = Path(__file__).parents[1]
ADDRESSES = {"laptop": 1, "head": 11, "worker": 12, "s3": 21, "mlflow": 22}
DISK = Path("/var/tmp")  # where each host mounts its own disk
FAKE_HEAD_ID = "f" * 51 + "00000"  # the id that Ray's fake node provider expects
OBJECT_STORE_BYTES = 100_000_000
SECRET = "s3cr3t/of+the-bucket"
# These keep the servers from calling the internet or a cloud's metadata address.
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PIP_NO_INDEX": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "of-the-testbed",
}


def address(name):
    return f"10.77.0.{ADDRESSES[name]}"


ENDPOINT = f"http://{address('s3')}:8333"
TRACKING = f"http://{address('mlflow')}:5000"
STORAGE = {
    "AWS_ENDPOINT_URL": ENDPOINT,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "researcher",
    "AWS_SECRET_ACCESS_KEY": SECRET,
}


def missing():
    tools = {"ip": "iproute2", "unshare": "util-linux", "nsenter": "util-linux"}
    tools["weed"] = "SeaweedFS: micromamba create -p DIR -c conda-forge seaweedfs; DIR/bin in PATH"
    lacking = [f"{tool} ({source})" for tool, source in tools.items() if not shutil.which(tool)]
    if shutil.which("unshare") and subprocess.run(["unshare", "--net", "true"]).returncode:
        lacking.append("the right to make network namespaces (be root)")
    return lacking


def run(*command):
    subprocess.run([*map(str, command)], check=True)


def answers(host, port):
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def furnish(disk):
    """Make a home folder, and a Python that has our dependencies but not our package."""
    (disk / "home").mkdir(parents=True)
    (disk / "home/ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    venv.create(disk / "python", symlinks=True)
    (packages,) = disk.glob("python/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")


def environment(disk):
    places = {"HOME": disk / "home", "PATH": f"{disk}/python/bin:/usr/bin:/bin"}
    return QUIET | {name: str(value) for name, value in places.items()} | {"LANG": "C.UTF-8"}


def ray_start(*options):
    sizes = "--num-cpus=1", f"--object-store-memory={OBJECT_STORE_BYTES}"
    return ["python", "-m", "ray.scripts.scripts", "start", "--block", *sizes, *options]


def make_network():
    """Make the hosts' switch. The caller is the laptop, in an empty network namespace."""
    devices = json.loads(subprocess.check_output(["ip", "-json", "address"]))
    assert not [d for d in devices if d["addr_info"] and d["ifname"] != "lo"], "use test-cluster"
    run("ip", "link", "add", "switch", "address", "02:00:00:00:01:00", "type", "bridge")
    run("ip", "address", "add", f"{address('laptop')}/24", "dev", "switch")
    run("ip", "link", "set", "switch", "up")


class Host:
    """A machine with its own network, name, processes and disk. It reaches only the others."""

    def __init__(self, name, disk):
        self.name, self.disk = name, disk
        furnish(disk)
        names = "".join(f"{address(each)} {each}\n" for each in ADDRESSES)
        (disk / "hosts").write_text("127.0.0.1 localhost\n" + names)
        (disk / "resolv.conf").write_text("")
        binds = {disk / "hosts": "/etc/hosts", disk / "resolv.conf": "/etc/resolv.conf", disk: DISK}
        setup = "".join(f"mount --bind '{own}' {seen}; " for own, seen in binds.items())
        script = f"set -e; hostname {name}; {setup} echo up; sleep infinity & wait"
        spaces = "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
        self._power = subprocess.Popen(
            ["unshare", *spaces, "bash", "-c", script], stdout=subprocess.PIPE
        )
        assert self._power.stdout.readline() == b"up\n"
        (self._init,) = psutil.Process(self._power.pid).children()
        self._started = []

        self._cable = f"to{self._init.pid}"
        card = "eth0", "address", f"02:00:00:00:00:{ADDRESSES[name]:02x}", "netns", self._init.pid
        run("ip", "link", "add", self._cable, "type", "veth", "peer", "name", *card)
        run("ip", "link", "set", self._cable, "master", "switch", "up")
        network = "nsenter", "--net", "--target", self._init.pid, "ip"
        run(*network, "address", "add", f"{address(name)}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            run(*network, "link", "set", device, "up")

    def start(self, *command, env=None):
        enter = [shutil.which("nsenter"), "--net", "--uts", "--mount", "--pid", f"--wdns={DISK}"]
        own = environment(DISK) | {"TMPDIR": str(DISK), "RAY_TMPDIR": str(DISK)} | (env or {})
        with (self.disk / "output.log").open("ab") as log:
            process = subprocess.Popen(
                [*enter, f"--target={self._init.pid}", *map(str, command)],
                env=own,
                stdout=log,
                stderr=log,
            )
        self._started.append(process)
        return process

    def pull_plug(self):
        """Kill the host. Its network goes first, so that no peer sees a connection close."""
        if self._power.poll() is None:
            run("ip", "link", "delete", self._cable)
            self._power.kill()
            for process in (*self._started, self._power):
                process.wait()
            self._power.stdout.close()


def start_s3(host):
    keys = [{"accessKey": STORAGE["AWS_ACCESS_KEY_ID"], "secretKey": SECRET}]
    identity = {"name": "researcher", "credentials": keys, "actions": ["Admin"]}
    (host.disk / "s3.json").write_text(json.dumps({"identities": [identity]}))
    host.start(
        *(shutil.which("weed"), "server", f"-dir={DISK}", f"-ip={address('s3')}", "-s3"),
        *(f"-s3.config={DISK}/s3.json", "-master.volumeSizeLimitMB=256", "-volume.max=50"),
    )


def start_mlflow(host):
    return host.start(
        *("python", "-m", "mlflow", "server", "--workers=1", f"--host={address('mlflow')}"),
        f"--backend-store-uri=sqlite:///{DISK}/mlflow.db",
    )


def start_node(host):
    head = "--head", f"--dashboard-host={address('head')}"
    role = head if host.name == "head" else (f"--address={address('head')}:6379",)
    host.start(*ray_start(f"--node-ip-address={address(host.name)}", *role), env=STORAGE)


class Jobs:
    """Runs `ray job` from the top of the checkout, as the manual says to."""

    def __init__(self, dashboard):
        self.dashboard = dashboard

    def call(self, verb, *arguments, **options):
        ray = Path(sys.executable).with_name("ray")
        command = [ray, "job", verb, f"--address={self.dashboard}", *map(str, arguments)]
        env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")} | QUIET
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=CHECKOUT, env=env, **merged | options)

    def submit(self, name, *command, **options):
        runtime = "--runtime-env", "jobs/runtime_env.yaml", f"--submission-id={name}"
        return self.call("submit", *runtime, "--", "python", *command, **options)

    def run(self, name, *command, succeeds=True):
        """Submit a job, wait for its end, and return its log."""
        job = self.submit(name, *command)
        log = job.communicate(timeout=900)[0]
        assert (job.returncode == 0) == succeeds, log
        return log


@contextmanager
def local_head(disk, node_types=None, autoscaler_v2=True, max_workers=0, cpus=1, gpus=0):
    """Start a Ray head on 127.0.0.1. With `node_types`, it has no CPU, and Ray's real autoscaler.

    The autoscaler's nodes are processes on this machine. This is what Ray's `AutoscalingCluster`
    does, but that runs `ray stop --force` and reads a file that Ray's wheel lacks.
    """
    furnish(disk)
    port, dashboard, mark = commands.free_port(), commands.free_port(), str(disk)
    gcs, env = f"127.0.0.1:{port}", environment(disk) | commands.marked(mark)
    env |= commands.LOCAL_RAY
    options = ["--head", f"--port={port}", f"--dashboard-port={dashboard}", f"--num-cpus={cpus}"]
    options.append(f"--num-gpus={gpus}")  # They are only claimed.
    options.append(f"--dashboard-agent-listen-port={commands.free_port()}")  # Two heads may run.
    jobs = Jobs(f"http://127.0.0.1:{dashboard}")
    if node_types:
        (packages,) = disk.glob("python/lib/*/site-packages")
        shutil.copy(CHECKOUT / "tests/fake_nodes.py", packages)
        config = _autoscaling_config(gcs, node_types, max_workers)
        (disk / "cluster.json").write_text(json.dumps(config))
        options += ["--num-cpus=0", f"--autoscaling-config={disk}/cluster.json"]
        env |= {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "2"}
        env["RAY_enable_autoscaler_v2"] = str(int(autoscaler_v2))
        env["RAY_CLOUD_INSTANCE_ID"] = FAKE_HEAD_ID
    head = subprocess.Popen(ray_start(*options), env=env, stdout=subprocess.PIPE)
    try:
        assert any(b"--block" in line for line in head.stdout)
        yield SimpleNamespace(jobs=jobs, address=gcs, env=env, home=disk / "home", mark=mark)
    finally:
        while living := commands.survivors(mark):  # After SIGTERM, a node drains for 30 seconds.
            for process in living:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        head.wait(timeout=120)
        head.stdout.close()


def _autoscaling_config(gcs_address, node_types, max_workers):
    head = {"ray.head.default": ({"CPU": 0}, 0)}
    store = {"object_store_memory": OBJECT_STORE_BYTES}
    return {
        "cluster_name": "testbed",
        "max_workers": max_workers,
        "idle_timeout_minutes": 30,
        "provider": {
            "type": "external",
            "module": "fake_nodes.Provider",
            "gcs_address": gcs_address,
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            name: {"resources": store | resources, "max_workers": most, "node_config": {}}
            for name, (resources, most) in (head | node_types).items()
        },
        "auth": {},
        "upscaling_speed": 8,
        "file_mounts": {},
        "cluster_synced_files": [],
        **{
            f"{step}_commands": []
            for step in ("initialization", "setup", "head_setup", "worker_setup")
        },
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
    }


if __name__ == "__main__" and (lacking := missing()):
    sys.exit("make test-cluster needs:\n" + "\n".join(f"- {each}" for each in lacking))
