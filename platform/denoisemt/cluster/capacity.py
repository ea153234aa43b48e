"""Whether a cluster can run the job: a run never waits in silence, or for what cannot come."""

import logging
import time
from collections.abc import Mapping
from typing import NoReturn

import ray
from ray._private.state import state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.locks import RunLock
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment, allot

# Nodes that are started by hand may be about to join.
JOINING_SECONDS = 60
REMINDER_SECONDS = 60
PROBE_SECONDS = 600  # a node may first have to install the runtime environment

log = logging.getLogger(__name__)


def share_of_cluster(placement: Placement) -> Allotment:
    limits = state.get_max_resources_from_cluster_config()  # the autoscaler's, if there is one
    deadline, told = time.monotonic() + JOINING_SECONDS, False
    while True:
        present = _counts(ray.cluster_resources())
        cpus, gpus = map(max, present, _counts(limits or {}))
        allotment = allot(placement.settings, gpus)
        if not (shortage := allotment.shortage(cpus, gpus)):
            return allotment.fitted(placement.runs, cpus, gpus)
        if limits:
            raise InputError(f"{shortage} that the cluster can grow to; ask for less")
        if time.monotonic() > deadline:
            raise InputError(f"{shortage} in the cluster; ask for less, or add nodes")
        if not told:
            log.warning("%s in the cluster. Waiting %d s for nodes", shortage, JOINING_SECONDS)
            told = True
        time.sleep(1)


def _counts(resources: Mapping[str, float]) -> list[int]:
    return [int(resources.get(name, 0)) for name in ("CPU", "GPU")]


def check_nodes(lock: RunLock, allotment: Allotment) -> None:
    """Every node that could get a worker must see the folder. Later ones are checked by theirs."""
    needed, own = "GPU" if allotment.gpu else "CPU", ray.get_runtime_context().get_node_id()
    probe = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(lambda: lock.is_held())
    answers = {
        node["NodeManagerAddress"]: probe.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get(needed) and node["NodeID"] != own
    }
    for address, answer in answers.items():
        try:
            seen = ray.get(answer, timeout=PROBE_SECONDS)
        except ray.exceptions.RayTaskError as error:
            raise InputError(f"on the node {address}: {error.cause}") from error
        except ray.exceptions.RayError:
            continue  # it has just died
        if not seen:
            refuse_unseen(lock.folder, address)


def refuse_unseen(folder: Location, node: str) -> NoReturn:
    raise InputError(
        f"the node {node} cannot see {folder}; set run.root to a storage URI such as "
        "s3://bucket/runs, or to a folder that every node mounts"
    )


def report_waits(allotment: Allotment) -> NoReturn:
    """For a thread. Train itself would ask for its workers for ever, and say nothing."""
    due = None
    while True:
        time.sleep(5)
        groups = ray.util.placement_group_table().values()
        if not any(group["state"] in ("PENDING", "RESCHEDULING") for group in groups):
            due = None
            continue
        due = due or time.monotonic() + 10
        free = _counts(ray.available_resources())
        if time.monotonic() >= due and (shortage := allotment.shortage(*free)):
            log.warning("Workers are waiting for the cluster: %s that are free", shortage)
            due = time.monotonic() + REMINDER_SECONDS
