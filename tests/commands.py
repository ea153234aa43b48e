"""Run the `denoisemt` command as a user does, and find the processes that it starts."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil

from bare import SMALL

COMMAND = [sys.executable, "-m", "denoisemt"]
MARK = "DENOISEMT_TEST_LAUNCH"
# A shell's background jobs ignore SIGINT, as do their children, and pytest may be such a job.
FOREGROUND = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
BACKGROUND = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
# The environment of a Ray head that a test starts on 127.0.0.1.
LOCAL_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_worker_niceness": "0",  # or other tests would starve the workers
    "GLOO_SOCKET_IFNAME": "lo",
}
PATCH_STEP = """
import sys, time
if sys.orig_argv[1].endswith("default_worker.py") or sys.orig_argv[-1].endswith(".fork_server"):
    from denoisemt.training.loop import Trainer
    step = Trainer.step
    Trainer.step = lambda trainer: {}
"""


def start(*arguments, env=None, wrapper=(), **options):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*wrapper, *COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **streams | options)


def denoisemt(*arguments, stdin=b"", status=0, **options):
    process = start(*arguments, **options)
    out, err = (stream.decode() for stream in process.communicate(stdin, timeout=900))
    assert process.returncode == status, err
    return subprocess.CompletedProcess(arguments, status, out, err)


def trial_statuses(sweep):
    stored = sweep / "sweep.json"
    trials = json.loads(stored.read_bytes())["trials"] if stored.exists() else []
    return [each["status"] for each in trials]


def small_train(root, name, *more):
    settings = SMALL | {"run.root": root, "run.name": name}
    return ["train", "demo", *(f"{key}={value}" for key, value in settings.items()), *more]


def survivors(mark):
    """Return the living processes of the command that was started with `marked(mark)`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def titled(title, mark):
    found = []
    for process in survivors(mark):
        with suppress(psutil.Error):
            found += [process] * (title in " ".join(process.cmdline()))
    return found


def marked(mark):
    # Ray's workers would otherwise write their titles over their environment.
    return {MARK: mark, "SPT_NOENV": "1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def customized(folder, code):
    """Return an environment in which every Python process runs `code` as it starts."""
    (folder / "sitecustomize.py").write_text(code)
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def with_step(folder, expression):
    """Return an environment in which a worker's step is `expression`, of `trainer` and `step`."""
    return customized(folder, PATCH_STEP.format(expression))


def tune_results(sweep, trial):
    """Return the step and validation BLEU of each result that Tune printed for a trial."""
    log = (sweep / "ray.log").read_text(encoding="utf-8")
    found = re.findall(rf"Trial {trial} result.*?\bstep +(\d+).*?valid/bleu +([\d.]+)", log, re.S)
    return {int(step): float(bleu) for step, bleu in found}
