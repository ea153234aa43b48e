"""Make a cluster grow for a job, say what the job waits for, and refuse one that cannot fit."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn

import ray
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from denoisemt.base.credentials import one_line
from denoisemt.base.errors import InputError
from denoisemt.base.locks import RunLock
from denoisemt.base.storage.locations import Location
from denoisemt.cluster.autoscaler import Report, free_resources, next_report
from denoisemt.cluster.resources import Allotment, choices, warn_of_unused_gpus
from denoisemt.cluster.settings import ClusterSettings

JOINING_SECONDS = 60  # nodes that are started by hand may be about to join
REMINDER_SECONDS = 60
GROWTH_SECONDS = 600  # the longest that a sweep waits to see how far version 1 will grow
PLACING_SECONDS = 3  # Ray places a group much sooner than this, if there is room
IDLE_ROUNDS = 3  # a node can be up for a round or two before it joins

log = logging.getLogger(__name__)


def allot_on_cluster(settings: ClusterSettings, runs: int) -> Allotment:
    """Wait until the cluster has the nodes for one run, and find how many of `runs` can fit."""
    deadline = None
    while True:
        gpus = max(int(min(node.get("GPU", 0), node.get("CPU", 0))) for node in _nodes())
        for allotment in choices(settings, gpus):
            if room := _grow(allotment, runs):
                warn_of_unused_gpus(settings, allotment, int(ray.cluster_resources().get("GPU", 0)))
                return replace(allotment, runs=room)
        problem = f"{allotment.shortage(_nodes(), 'the cluster')}, and cannot grow large enough"
        if deadline is None:
            log.warning("%s. Waiting %d s for nodes to join", problem, JOINING_SECONDS)
            deadline = time.monotonic() + JOINING_SECONDS
        elif time.monotonic() > deadline:
            raise InputError(f"{problem}. Ask for less, or give the cluster more or larger nodes")
        time.sleep(1)


def _grow(allotment: Allotment, runs: int) -> int:
    """Ask for the nodes of `runs` runs. Return how many runs can fit, once the first does."""
    if allotment.runs_on(_nodes()) >= runs:
        return runs
    taken, idle_rounds, remind_at, deadline = _taken(allotment), 0, 0.0, None
    with reserve(allotment, allotment.group_sizes(runs, taken)) as groups:
        while idle_rounds < IDLE_ROUNDS and (report := next_report()):
            present = min(runs, allotment.runs_on(_nodes()))
            if report.refused is not None:
                accepted = sum(size for id_, size in groups.items() if id_ not in report.refused)
                if present:
                    return max(present, (taken + accepted) // allotment.workers)
                if not accepted and not report.starting:
                    break
            elif present:
                deadline = deadline or time.monotonic() + GROWTH_SECONDS
                if present == runs or time.monotonic() > deadline:
                    break
            idle_rounds = 0 if report.starting else idle_rounds + 1
            if report.starting and time.monotonic() > remind_at:
                log.warning("Waiting for nodes: %s%s", allotment.needs, _progress(report))
                remind_at = time.monotonic() + REMINDER_SECONDS
    present = min(runs, allotment.runs_on(_nodes()))
    if not present and _taken(allotment) != taken:  # another job came or went meanwhile
        return _grow(allotment, runs)
    return present


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _taken(allotment: Allotment) -> int:
    """Return how many more workers the nodes could hold if other jobs were not using them."""
    return max(0, allotment.workers_on(_nodes()) - allotment.workers_on(free_resources()))


def _progress(report: Report | None) -> str:
    if not (report and report.starting):
        return ""
    nodes = ", ".join(f"{n} of type {kind}" for kind, n in Counter(report.starting).items())
    failure = report.failure and f". Its last launch failed: {report.failure}"
    return f". The autoscaler is starting {nodes}{failure}"


@contextmanager
def reserve(allotment: Allotment, sizes: list[int]) -> Iterator[dict[str, int]]:
    """Request a placement group for each number of workers, and yield the numbers by group id.

    Unlike `request_resources`, groups end with a job that is killed and replace no other request.
    """
    groups = [ray.util.placement_group([allotment.per_worker] * size) for size in sizes]
    try:
        yield {group.id.hex(): size for group, size in zip(groups, sizes, strict=True)}
    finally:
        # A node never gets back the resources of a group that is removed while Ray is placing it.
        deadline = time.monotonic() + PLACING_SECONDS
        while not all(map(_is_placed, groups)) and time.monotonic() < deadline:
            time.sleep(0.05)
        for group in sorted(groups, key=_is_placed):  # else a waiting one would take the room
            ray.util.remove_placement_group(group)


def _is_placed(group: PlacementGroup) -> bool:
    return bool(ray.util.placement_group_table(group)["state"] == "CREATED")


def check_nodes(lock: RunLock, allotment: Allotment) -> None:
    """Check that every node that could get a worker sees the run's folder.

    Each worker repeats the check when it starts, which covers the nodes that join after this.
    """
    own = ray.get_runtime_context().get_node_id()
    nodes = [
        node
        for node in ray.nodes()
        if node["Alive"] and node["NodeID"] != own and allotment.workers_on([node["Resources"]])
    ]
    if nodes:
        # The autoscaler would remove a node that is still installing packages, as if it were idle.
        with reserve(allotment, [allotment.workers] * allotment.runs):
            _ask_nodes(nodes, lock)


def _ask_nodes(nodes: list[dict[str, Any]], lock: RunLock) -> None:
    probe = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(lambda: lock.is_held())
    answers = [
        (node["NodeManagerAddress"], probe.options(scheduling_strategy=there).remote())
        for node in nodes
        for there in [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)]
    ]
    for address, answer in answers:
        while not ray.wait([answer], timeout=REMINDER_SECONDS)[0]:
            log.warning("Waiting for the node %s to install the job's packages", address)
        try:
            if not ray.get(answer):
                refuse_unseen(lock.folder, address)
        except ray.exceptions.RayTaskError as error:
            raise InputError(f"on the node {address}: {error.cause}") from error
        except ray.exceptions.RuntimeEnvSetupError as error:
            raise InputError(f"on the node {address}: {one_line(error)}") from error
        except ray.exceptions.RayError:
            continue  # the node has just died


def refuse_unseen(folder: Location, node: str) -> NoReturn:
    raise InputError(
        f"the node {node} cannot see {folder}; set run.root to a storage URI such as "
        "s3://bucket/runs, or to a folder that every node mounts"
    )


def report_waits(allotment: Allotment, monitor: Any) -> NoReturn:
    """Warn whenever workers wait for nodes, as Ray Train waits silently. Run this in a thread."""
    due, job = None, ray.get_runtime_context().get_job_id()
    while True:
        time.sleep(5)
        # A group's id ends with that of its job.
        groups = [x for id_, x in ray.util.placement_group_table().items() if id_.endswith(job)]
        pending = any(group["state"] in ("PENDING", "RESCHEDULING") for group in groups)
        if not (pending and ray.get(monitor.is_any_waiting.remote())):
            due = None
            continue
        due = due or time.monotonic() + 10
        if time.monotonic() >= due and not allotment.runs_on(free := free_resources()):
            shortage = allotment.shortage(free, "what is free")
            log.warning(
                "Workers are waiting for the cluster: %s%s", shortage, _progress(next_report())
            )
            due = time.monotonic() + REMINDER_SECONDS
