"""MLflow's UI over a store, for this machine only."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

import psutil

from denoisemt.base.errors import InputError
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.tracking.store import ENVIRONMENT, open_client

HOST = "127.0.0.1"
PORT = 5000


def address(uri: str) -> str:
    """Of a store's UI: its own server's, or where `serve` puts it by default."""
    return (
        without_credentials(uri).rstrip("/") if uri.startswith("http") else f"http://{HOST}:{PORT}"
    )


def serve(uri: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the link to the newest experiment's runs."""
    if uri.startswith(("http", "databricks")):
        announce(without_credentials(uri))
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port}; choose another with --port") from error
    newest = open_client(uri).search_experiments(order_by=["creation_time DESC"])[:1]
    # An experiment's bare address opens the GenAI view, not its runs.
    page = "".join(f"#/experiments/{each.experiment_id}/runs" for each in newest)
    environment = {
        **ENVIRONMENT,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # else it is fetched from the internet
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,  # not an argument, as it may hold a password
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port), "--uvicorn-opts", "--log-level warning"]
    server = subprocess.Popen(command, env=environment, stdout=sys.stderr)
    try:
        while server.poll() is None and not _answers(port):
            with suppress(subprocess.TimeoutExpired):
                server.wait(0.5)
        if server.poll() is None:
            announce(f"http://{HOST}:{port}/{page}")
        if server.wait():
            raise InputError(f"MLflow's server ended with status {server.returncode}")
    finally:
        if server.poll() is None:
            _end(psutil.Process(server.pid))


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _end(server: psutil.Process) -> None:
    processes = [*server.children(recursive=True), server]
    for action in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                action(process)
        _, processes = psutil.wait_procs(processes, timeout=5)
