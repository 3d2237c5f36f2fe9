"""Which static pod is asked to let go of the API's address."""

import pytest

from kubehop import yamlio
from kubehop.model import layout
from kubehop.plan.nodes.virtual_ip import VirtualIp, virtual_ip_of
from tests.plan.example import cluster, node_of, planned, with_file, with_stored

KUBE_VIP = {"name": "vip", "image": "ghcr.io/kube-vip/kube-vip:v0.8.9"}
KEEPALIVED = {"name": "keepalived", "image": "osixia/keepalived:2.0.20"}
HAPROXY = {"name": "haproxy", "image": "registry.example.com/kube-vip/haproxy:2"}


def with_pod(*containers, nodes=("cp1", "cp2"), endpoint="api.example.com:6443", **spec):
    spec = {"hostNetwork": True, "containers": list(containers), **spec}
    pod = yamlio.dump({"kind": "Pod", "metadata": {"name": "address"}, "spec": spec})
    snapshot = with_stored(cluster("cp1", "cp2", "cp3"), controlPlaneEndpoint=endpoint)
    for node in nodes:
        snapshot = with_file(snapshot, node, f"{layout.MANIFESTS}/address.yaml", pod)
    return snapshot


@pytest.mark.parametrize(
    ("container", "endpoint", "host"),
    [
        (KUBE_VIP, "api.example.com:8443", "api.example.com"),
        (KEEPALIVED, "10.77.0.1", "10.77.0.1"),
        (KEEPALIVED, "[fd00::1]:6443", "fd00::1"),
    ],
)
def test_it_moves(container, endpoint, host):
    snapshot, name = with_pod(container, endpoint=endpoint), container["name"]
    assert virtual_ip_of(snapshot, node_of(snapshot, "cp1")) == VirtualIp(host, name, {"cp2": name})
    assert virtual_ip_of(snapshot, node_of(snapshot, "cp3")) is None


@pytest.mark.parametrize(
    "snapshot",
    [
        pytest.param(with_pod(KEEPALIVED, endpoint="10.77.0.1:8443"), id="a balancer answers"),
        pytest.param(with_pod(KUBE_VIP, nodes=["cp1"]), id="no other node has it"),
        pytest.param(with_pod(KUBE_VIP, endpoint="10.77.0.11:6443"), id="the node's own address"),
        pytest.param(with_pod(KUBE_VIP, endpoint=""), id="no endpoint"),
        pytest.param(with_pod(KUBE_VIP, restartPolicy="Never"), id="it would not come back"),
        pytest.param(with_pod(KEEPALIVED, HAPROXY), id="it shares its pod"),
        pytest.param(with_pod(HAPROXY), id="another program"),
        pytest.param(with_pod(), id="no container"),
        pytest.param(with_pod({"name": 1}), id="a broken manifest"),
    ],
)
def test_it_stays(snapshot):
    assert virtual_ip_of(snapshot, node_of(snapshot, "cp1")) is None


def test_the_plan_says_so():
    [hop] = planned(with_pod(KUBE_VIP, endpoint="10.77.0.1:6443")).hops
    assert any(note.startswith("vip restarts on a node that holds 10.77.0.1") for note in hop.notes)
