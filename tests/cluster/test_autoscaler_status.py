"""These fail when Ray changes what `ray_internals` reads. test_autoscaling runs it all."""

import time
from dataclasses import fields

from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray._raylet import InnerGcsClient
from ray.autoscaler._private.autoscaler import AutoscalerSummary
from ray.autoscaler._private.util import format_readonly_node_type
from ray.core.generated import autoscaler_pb2
from ray.experimental import internal_kv

from denoisemt.cluster.autoscaler import Report, _v2_report


def test_version_2_still_reports_starting_nodes_refused_groups_and_failed_launches():
    status = autoscaler_pb2.GetClusterStatusReply(
        cluster_resource_state={
            "cluster_resource_state_version": 2,
            "node_states": [{"available_resources": {"CPU": 1}, "status": autoscaler_pb2.DEAD}],
        },
        autoscaling_state={
            "last_seen_cluster_resource_state_version": 1,
            "pending_instance_requests": [{"ray_node_type_name": "gpu", "count": 2}],
            "pending_instances": [{"ray_node_type_name": "cpu"}],
            "infeasible_gang_resource_requests": [{"details": "0a1b:PACK|PENDING"}],
            "failed_instance_requests": [
                {"reason": "no spot capacity", "failed_ts": int(time.time())},
                {"reason": "long ago", "failed_ts": 1},
            ],
        },
    )
    expected = Report(["gpu", "gpu", "cpu"], {"0a1b"}, "no spot capacity")
    assert _v2_report(status.autoscaling_state) == expected
    assert callable(InnerGcsClient.get_cluster_status)
    assert callable(internal_kv.internal_kv_get_gcs_client)


def test_version_1_still_stores_its_summary_under_the_same_names():
    assert DEBUG_AUTOSCALING_STATUS == "__autoscaling_status"
    assert callable(internal_kv._internal_kv_get)
    names = {each.name for each in fields(AutoscalerSummary)}
    assert names >= {"node_type_mapping", "pending_launches", "pending_nodes"}
    assert format_readonly_node_type("0a1b") == "node_0a1b"
