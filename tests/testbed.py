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
from contextlib import suppress
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).parents[1]
ADDRESSES = {"laptop": 1, "head": 11, "worker": 12, "s3": 21, "mlflow": 22}
DISK = Path("/var/tmp")  # where a host sees its own
SECRET = "s3cr3t/of+the-bucket"
# Nothing here asks the internet or a cloud's metadata address anything.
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
    """A home, and a Python that has this package's dependencies but not the package."""
    (disk / "home").mkdir(parents=True)
    (disk / "home/ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    venv.create(disk / "python", symlinks=True)
    (packages,) = disk.glob("python/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")


def environment(disk):
    places = {"HOME": disk / "home", "PATH": f"{disk}/python/bin:/usr/bin:/bin"}
    return QUIET | {name: str(value) for name, value in places.items()} | {"LANG": "C.UTF-8"}


def ray_start(*options):
    sizes = "--num-cpus=1", "--object-store-memory=100000000"
    return ["python", "-m", "ray.scripts.scripts", "start", "--block", *sizes, *options]


def make_network():
    """The caller is the laptop. It must already be in a network namespace with nothing in it."""
    devices = json.loads(subprocess.check_output(["ip", "-json", "address"]))
    assert not [d for d in devices if d["addr_info"] and d["ifname"] != "lo"], "use test-cluster"
    run("ip", "link", "add", "switch", "address", "02:00:00:00:01:00", "type", "bridge")
    run("ip", "address", "add", f"{address('laptop')}/24", "dev", "switch")
    run("ip", "link", "set", "switch", "up")


class Host:
    """Its own network, name, processes and disk. It has a route to the other hosts only."""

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
        """The cable first, so that no peer is told."""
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
    """`ray job`, from the top of the checkout, as the manual has it."""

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
        """The job's log."""
        job = self.submit(name, *command)
        log = job.communicate(timeout=900)[0]
        assert (job.returncode == 0) == succeeds, log
        return log


if __name__ == "__main__" and (lacking := missing()):
    sys.exit("make test-cluster needs:\n" + "\n".join(f"- {each}" for each in lacking))
