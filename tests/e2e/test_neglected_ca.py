"""A cluster whose CAs have expired, and that never had a controlPlaneEndpoint."""

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import workload
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import started
from tests.faults.neglect import expire_the_cas
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1)) as running:
        workload.deploy(running)
        yield running


def test_the_same_key_brings_it_back(lab, tmp_path):
    fresh, keys = tmp_path / "new.conf", "sha256sum /etc/kubernetes/pki/*ca.key"
    command = ("rotate", "ca", "--control-plane=cp1", f"--write-kubeconfig={fresh}", "--yes")
    before = lab.ssh("cp1", keys)
    expire_the_cas(lab)
    assert "--same-key" in kubehop(lab, *command, exits=3).stderr
    for stage in ("wait for the API", "on the workers"):
        with started(lab, *command, "--same-key") as run:
            run.reach(stage)
    kubehop(lab, *command, "--same-key")
    lab.kubeconfig.write_text(fresh.read_text())
    real.settle(lab)
    assert lab.ssh("cp1", keys) == before
    assert as_json(lab, "certs", "status")["findings"] == []


def test_it_gets_its_first_endpoint(lab):
    endpoint, own = real.stored_config(lab)["controlPlaneEndpoint"], lab.advertise_address("cp1")
    real.edit_stored_config(lab, lambda config: config.pop("controlPlaneEndpoint"))
    direct = f"sed -i 's/{endpoint}/{own}:6443/'"
    for node in lab.nodes:
        lab.ssh(node, f"{direct} /etc/kubernetes/*.conf && systemctl restart kubelet")
    for path in (layout.CLUSTER_INFO, layout.api_path(layout.PROXY_CONFIG)):
        text = lab.kubectl("get", "--raw", path).replace(endpoint, f"{own}:6443")
        lab.kubectl("replace", "--filename=-", stdin=text)

    kubehop(lab, "config", "set", f"controlPlaneEndpoint={endpoint}", "--yes")
    assert real.stored_config(lab)["controlPlaneEndpoint"] == endpoint
    assert all(endpoint in lab.ssh(node, f"cat {layout.KUBELET_CONF}") for node in lab.nodes)
    assert own in lab.ssh("cp1", "cat /etc/kubernetes/scheduler.conf")
