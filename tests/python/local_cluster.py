"""A Ray cluster of two nodes that talks to nothing but this machine's loopback address.

Ray reads its settings on import and leaves much state behind, so this is for a process of its own,
which `run_isolated` starts.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from unittest import mock

SETTINGS = {
    # Despite the name, on Linux too. Otherwise Ray finds its address by a route to a public host.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USE_TLS": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}
# Where the system allows it, a network with no other address, and no process left behind.
NAMESPACES = [
    *["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"],
    *["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && "$@"', "sh"],
]


def run_isolated(*arguments):
    can_isolate = subprocess.run([*NAMESPACES, "true"]).returncode == 0
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    # A short path, because sockets go there.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        return subprocess.run(
            [*NAMESPACES * can_isolate, sys.executable, *arguments],
            env=inherited | SETTINGS | dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], folder),
            capture_output=True,
            text=True,
            timeout=900,
        )


@contextmanager
def two_nodes(cpus):
    assert SETTINGS.items() <= os.environ.items(), "start this through run_isolated"
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # With no count of TPUs, a machine that has some would ask its cloud about them.
    node = {"num_cpus": cpus, "node_ip_address": "127.0.0.1", "resources": {"TPU": 0}}
    cluster = Cluster()
    try:
        # Even with the dashboard and usage reports off, this server asks the metadata addresses of
        # three clouds where it runs, and reports that reports are off. No setting leaves it out.
        with mock.patch.object(Node, "start_api_server"):
            cluster.add_node(**node, include_dashboard=False)
        cluster.add_node(**node)
        cluster.connect()
        yield
    finally:
        sys.modules["ray"].shutdown()
        cluster.shutdown()
