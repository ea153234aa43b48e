"""Read the autoscaler's status as `ray status` does. Ray has no public API for it.

tests/cluster/test_autoscaler_status.py fails if Ray changes it.
"""

import json
import time
from dataclasses import dataclass
from typing import Any

from ray.core.generated import autoscaler_pb2
from ray.experimental import internal_kv

SILENCE_SECONDS = 60  # an autoscaler reports every 5 seconds


@dataclass(frozen=True)
class Report:
    """One round of the autoscaler. It never states its node types or limits, only what it does."""

    starting: list[str]  # the type of each node that is starting
    refused: set[str] | None = None  # ids of placement groups; version 1 does not list them
    failure: str = ""  # why the cloud last refused a node


def free_resources() -> list[dict[str, float]]:
    """Return the unused resources of each node."""
    nodes = _status().cluster_resource_state.node_states
    return [dict(each.available_resources) for each in nodes if each.status != autoscaler_pb2.DEAD]


def next_report() -> Report | None:
    """Wait for the autoscaler's next round. Return None if the cluster has no autoscaler."""
    version = _status().cluster_resource_state.cluster_resource_state_version
    reported_at, deadline = _v1_status().get("time"), time.monotonic() + SILENCE_SECONDS
    while time.monotonic() < deadline:
        v2, v1 = _status().autoscaling_state, _v1_status()
        if v2.last_seen_cluster_resource_state_version > version:
            return _v2_report(v2)
        if summary := v1.get("autoscaler_report"):
            # Without an autoscaler, Ray makes up a type for each node.
            if all(kind.startswith("node_") for kind in summary["node_type_mapping"].values()):
                return None
            if v1["time"] != reported_at:
                launches = summary["pending_launches"].items()
                starting = [kind for kind, count in launches for _ in range(count)]
                return Report(starting + [kind for _, kind, _ in summary["pending_nodes"]])
        time.sleep(0.5)
    return None


def _v2_report(state: Any) -> Report:
    requests = state.pending_instance_requests
    starting = [each.ray_node_type_name for each in requests for _ in range(each.count)]
    starting += [each.ray_node_type_name for each in state.pending_instances]
    refused = {each.details.partition(":")[0] for each in state.infeasible_gang_resource_requests}
    last = max(state.failed_instance_requests, key=lambda each: each.failed_ts, default=None)
    is_recent = last and time.time() - last.failed_ts < 600
    return Report(starting, refused, last.reason if last and is_recent else "")


def _status() -> Any:
    reply = internal_kv.internal_kv_get_gcs_client().get_cluster_status()
    return autoscaler_pb2.GetClusterStatusReply.FromString(reply)


def _v1_status() -> Any:
    return json.loads(internal_kv._internal_kv_get("__autoscaling_status") or "{}")
