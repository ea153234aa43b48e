"""The node provider of the autoscaling tests. The autoscaler's process imports it."""

import tempfile
from functools import partial
from unittest.mock import patch

from ray._private import parameter
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class Provider(FakeMultiNodeProvider):
    """Ray's own fake provider, except that each node has its own folder, as a real one does.

    In a shared folder, each new node would delete the running job's code to unpack it again.
    """

    def _create_node_with_resources_and_labels(self, *arguments):
        folder = tempfile.mkdtemp(prefix="node-", dir="/tmp/ray")
        with self.lock:
            in_folder = partial(parameter.RayParams, temp_dir=folder)
            with patch.object(parameter, "RayParams", in_folder):
                super()._create_node_with_resources_and_labels(*arguments)
