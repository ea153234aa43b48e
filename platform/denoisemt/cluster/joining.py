"""Join a Ray cluster that is already running."""

from contextlib import ExitStack

import ray

from denoisemt.base.errors import InputError
from denoisemt.base.locks import RunLock
from denoisemt.cluster.capacity import allot_on_cluster, check_nodes
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment


def join(placement: Placement, lock: RunLock | None, cleanup: ExitStack) -> Allotment:
    try:
        ray.init(placement.address)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join Ray at {placement.address}: {error}") from error
    cleanup.callback(ray.shutdown)
    allotment = allot_on_cluster(placement.settings, placement.runs)
    if lock:
        check_nodes(lock, allotment)
    return allotment
