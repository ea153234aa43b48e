"""Fork a private Ray's worker processes from a server that has already imported Ray and torch.

Train starts at least three new processes for each run, trial and restart, and each would spend
seconds on imports. Ray runs this file in place of Python, as `py_executable`, and it asks the
server for a fork. So the top of this file imports only the standard library.
"""

import gc
import importlib
import json
import os
import runpy
import shlex
import socket
import socketserver
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

# torch's optimisers import `torch._dynamo` when the first one is made.
PRELOAD = ("ray.train.torch", "torch._dynamo", "denoisemt.training.worker")


def start_fork_server(address: Path, environment: Mapping[str, str]) -> str:
    """Start the server, and return the `py_executable` that uses it."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))  # `create_server` would hide that a path is too long
        listener.listen()
        command = [sys.executable, "-P", "-m", __name__]
        subprocess.Popen(command, stdin=listener.fileno(), env=environment)
    return shlex.join([sys.executable, "-I", "-S", __file__, str(address)])


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = sys.maxsize

    def service_actions(self) -> None:
        super().service_actions()
        if os.getppid() != os.getsid(0):  # the driver, which leads the session, has been killed
            os._exit(0)


class _RunWorker(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        arguments, environment = json.loads(self.rfile.readline())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # closes the server's socket
        os.setpgid(0, 0)  # Ray kills a worker's whole process group
        os.environ.clear()
        os.environ.update(environment)
        while arguments[0].startswith("-"):  # Python's own options
            del arguments[0]
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def _serve() -> None:
    gc.disable()
    for module in PRELOAD:
        importlib.import_module(module)
    gc.freeze()  # else the collector would copy the shared pages into every worker
    gc.enable()
    server = _Server("", _RunWorker, bind_and_activate=False)
    server.socket = socket.socket(fileno=0)
    server.serve_forever()


def _request_fork(address: str, *arguments: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            server.sendall(json.dumps([arguments, dict(os.environ)]).encode() + b"\n")
            server.recv(1)  # returns when the worker exits
        except ConnectionError:  # the server has died, and Ray would ask again for ever
            os.execv(sys.executable, [sys.executable, *arguments])


if __name__ == "__main__":
    if sys.argv[1:]:
        _request_fork(*sys.argv[1:])
    else:
        _serve()
