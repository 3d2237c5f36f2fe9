"""The main process of a node's pod, run by a real shell."""

import subprocess

import pytest

from kubehop.kube.pod_transport.manifest import UNUSED_SECONDS, pod_for
from tests.kube.stand_in_kubelet import PRIVATE_RUN

pytestmark = pytest.mark.real
NODE = {"metadata": {"name": "w1"}, "status": {"nodeInfo": {}}}
[CONTAINER] = pod_for(NODE, "node-1", "pause", may_pull=False)["spec"]["containers"]


def lived(tmp_path, sleep):
    """Run it with this body for `sleep`, after one call. Return what it did, and what is left."""
    for name, body in {"sleep": sleep, "kubectl": f'echo "$@" >{tmp_path}/asked'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    command = [word.replace("$$", "$") for word in CONTAINER["command"]]
    around = f'touch /run/kubehop-node-1; PATH={tmp_path}:$PATH "$@"; ls /run'
    shell = ["sh", "-c", around, "-", *command[command.index("sh") :]]
    return subprocess.check_output([*PRIVATE_RUN, *shell], text=True)


def test_an_unused_pod_removes_itself(tmp_path):
    assert lived(tmp_path, 'echo "$1"').split() == [str(UNUSED_SECONDS)] * 2
    assert "delete --raw /api/v1/namespaces/kubehop/pods/node-1" in (tmp_path / "asked").read_text()


def test_a_pod_that_is_stopped_gets_the_signal_and_leaves_no_file(tmp_path):
    assert "--pid" not in CONTAINER["command"]
    assert lived(tmp_path, "kill -TERM $PPID") == ""
    assert not (tmp_path / "asked").exists()
