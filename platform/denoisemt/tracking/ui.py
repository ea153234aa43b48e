"""Serve MLflow's UI for a store, on this machine only."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from denoisemt.base.credentials import without_credentials
from denoisemt.base.errors import InputError
from denoisemt.tracking.store import ENVIRONMENT, explain, is_server, open_client
from denoisemt.tracking.views import HOST, SCORE, TEST_SCORES, TRAINING_MODE, View, address

TRAINED = "params.`run.name` LIKE '%'"  # `prepare` runs, sweeps' parents and papers lack it

log = logging.getLogger(__name__)


def serve(uri: str, port: int, announce: Callable[[str], None]) -> None:
    """Pass `announce` the link to the runs and their scores, and serve until interrupted."""
    if is_server(uri):
        announce(f"{address(uri)}/{_first_page(uri)}" if uri.startswith("http") else uri)
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port}; choose another with --port") from error
    page = _first_page(uri)
    environment = {
        **ENVIRONMENT,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # else it is fetched from the internet
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,  # not an argument, because it may hold a password
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port)]
    command += ["--uvicorn-opts", "--log-level warning --timeout-graceful-shutdown 5"]
    server = subprocess.Popen(command, env=environment, stdout=sys.stderr)
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.5)
        if server.poll() is None:
            announce(f"http://{HOST}:{port}/{page}")
        if server.wait():
            raise InputError(f"MLflow's server ended with status {server.returncode}")
    finally:
        server.terminate()  # MLflow passes the signal on to its worker
        server.wait()


def _first_page(uri: str) -> str:
    """Return the page of scores for the experiment with the newest run, or else all experiments."""
    try:
        client = open_client(uri)
        experiments = [each.experiment_id for each in client.search_experiments()]
        for run in client.search_runs(experiments, TRAINED, max_results=1):
            # After a sweep, the trials are ranked as in its report.
            ranked = "sweep.name" in run.data.params
            view = View(TRAINED, [*TEST_SCORES, SCORE], ["method", "sweep.name"], ranked)
            return view.save(client, run.info.experiment_id, "denoisemt")
    except ModuleNotFoundError:
        raise
    except Exception as error:  # a store that is read-only can still be browsed
        message = "cannot save the table of scores in MLflow at %s: %s"
        log.warning(message, without_credentials(uri), explain(error))
    return f"#/experiments?{TRAINING_MODE}"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
