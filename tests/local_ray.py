"""A real two-node Ray cluster on 127.0.0.1, for tests. It calls no other address.

Ray reads its settings on import, so the cluster lives in a process of its own (this file, run as
a script), and whatever connects to it must be a subprocess started with `cluster.env`.
"""

import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
from pathlib import Path

READY, KILLED = "cluster at ", "node killed"


def private_ray_env(folder):
    """Environment variables that keep a Ray process on this machine, and its files in `folder`."""
    # Without this file the head asks cloud metadata services where it is, statistics on or off.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(folder),
        "RAY_TMPDIR": str(folder),
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        # The head also reports that statistics are off. With no URL here, that fails unsent.
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
        # Binds to loopback. Otherwise Ray finds its own address by connecting to a public one.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@dataclasses.dataclass
class LocalCluster:
    address: str
    env: dict[str, str]
    _keeper: subprocess.Popen

    def kill_node(self):
        """Kill the second node without warning, and return once it is gone."""
        print("kill", file=self._keeper.stdin, flush=True)
        _wait_for(self._keeper, KILLED)


@contextlib.contextmanager
def two_node_cluster(cpus_each=1, python=sys.executable):
    # Not under pytest's tmp_path: the paths of Ray's sockets must fit in about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        env = private_ray_env(folder)
        command = [python, __file__, str(cpus_each)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        # Leaving the block closes the keeper's input, which shuts the cluster down.
        with subprocess.Popen(command, env=env, **pipes) as keeper:
            yield LocalCluster(_wait_for(keeper, READY), env, keeper)


def _wait_for(keeper, prefix):
    for line in keeper.stdout:
        if line.startswith(prefix):
            return line.removeprefix(prefix).strip()
    raise RuntimeError("the Ray cluster stopped: see its standard error")


def _keep(cpus):
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0", "use two_node_cluster"
    from ray.cluster_utils import Cluster

    node = {"num_cpus": cpus, "node_ip_address": "127.0.0.1"}
    head = node | {"include_dashboard": False, "dashboard_agent_listen_port": 0}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        second = cluster.add_node(**node)
        print(READY + cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print(KILLED, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    _keep(int(sys.argv[1]))
