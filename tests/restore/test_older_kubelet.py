"""A kubelet that goes back gets settings that it takes. The real 1.31.4 is asked."""

from pathlib import Path

import pytest

from kubehop.errors import RefusedError
from kubehop.model import layout
from tests.restore.benches import UNIT

pytestmark = pytest.mark.real

RECORDED = Path(__file__).parents[1] / "recorded/renders"
CONFIG, DROP_IN = "/etc/kubelet/config.yaml", "/etc/kubelet/conf.d/10-mine.conf"
EXTRA = "/etc/default/kubelet"
SERVICE = f"""[Service]
Environment="CONFIG_ARGS=--config {CONFIG}"
EnvironmentFile=-{layout.KUBELET_FLAGS}
EnvironmentFile=-{EXTRA}
ExecStart=/usr/local/sbin/kubelet $CONFIG_ARGS --config-dir=/etc/kubelet/conf.d \\
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""
HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
NEW_GATE = "KubeletCrashLoopBackOffMax"


@pytest.fixture
def pair(pair, binaries):
    pair.publish_kubelet((binaries("1.31.4") / "kubelet").read_bytes())
    stock = (RECORDED / "1.31.4/config.yaml").read_text()
    for node in (pair.cp, pair.worker):
        node.put(UNIT, SERVICE)
        node.put(CONFIG, stock)
        node.put(DROP_IN, f"{HEAD}podPidsLimit: 999\n")
        node.put(layout.KUBELET_FLAGS, 'KUBELET_KUBEADM_ARGS="--node-labels=a=b"\n')
    return pair


async def test_a_worker_loses_only_what_its_older_kubelet_refuses(pair):
    folder, worker = await pair.back_up(), pair.worker
    newer = (RECORDED / "1.34.3/config.yaml").read_text() + "maxPods: 250 # see ticket 7\n"
    gates = "featureGates:\n  GracefulNodeShutdown: true\n"
    worker.put(CONFIG, f"{newer}{gates}  {NEW_GATE}: true\n")
    worker.put(DROP_IN, f"{HEAD}featureGates: {{KubeletFineGrainedAuthz: true}}\nmaxOpenFiles: 9\n")
    flags = f"--feature-gates={NEW_GATE}=true,MemoryQoS=false --of-a-later-release 5 --v=2"
    worker.put(EXTRA, f'KUBELET_EXTRA_ARGS="{flags}"\n')
    worker.put(layout.INSTANCE_CONFIG, (RECORDED / "1.34.3/instance-config.yaml").read_text())

    done = await pair.restore(folder)
    assert worker.read(CONFIG) == newer + gates
    assert worker.read(DROP_IN) == f"{HEAD}maxOpenFiles: 9\n"
    assert worker.read(EXTRA) == 'KUBELET_EXTRA_ARGS="--feature-gates=MemoryQoS=false --v=2"\n'
    socket = "--container-runtime-endpoint=unix:///run/containerd/containerd.sock"
    assert (
        worker.read(layout.KUBELET_FLAGS) == f'KUBELET_KUBEADM_ARGS="{socket} --node-labels=a=b"\n'
    )
    assert f"refuses featureGates.{NEW_GATE} in {CONFIG}" in pair.question
    assert NEW_GATE in worker.read(f"{layout.HOME}/restore/{done.attempt.id}{CONFIG}")


async def test_a_control_planes_own_kubelet_files_go_back_and_later_ones_are_fitted(pair):
    cp, later = pair.cp, DROP_IN.replace("10-", "20-")
    saved = {path: cp.read(path) for path in (CONFIG, DROP_IN)}
    folder = await pair.back_up()
    cp.put(CONFIG, "ruined: [")
    cp.sh(f"rm {DROP_IN}")
    cp.put(later, f"{HEAD}maxPods: 99\nfeatureGates:\n  {NEW_GATE}: true\n")
    await pair.restore(folder)
    assert {path: cp.read(path) for path in saved} == saved
    assert cp.read(later) == f"{HEAD}maxPods: 99\n"


async def test_a_config_that_cannot_be_fitted_stops_nothing(pair):
    folder = await pair.back_up()
    pair.worker.put(CONFIG, HEAD.replace("v1beta1", "v9"))
    with pytest.raises(RefusedError, match=r"w1: The restored kubelet would not start: .*v9"):
        await pair.restore(folder)
    pair.assert_untouched()
