"""Joining a Ray cluster that is already running."""

import threading
from contextlib import ExitStack

import ray

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locks import RunLock
from denoisemt.cluster.capacity import check_nodes, report_waits, share_of_cluster
from denoisemt.cluster.launch import Placement
from denoisemt.cluster.resources import Allotment


def join(placement: Placement, lock: RunLock, cleanup: ExitStack) -> Allotment:
    try:
        ray.init(placement.address)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join Ray at {placement.address}: {error}") from error
    cleanup.callback(ray.shutdown)
    allotment = share_of_cluster(placement)
    check_nodes(lock, allotment)
    threading.Thread(target=report_waits, args=(allotment,), daemon=True).start()
    return allotment
