"""What a real API server says of images and of the network plugin's way to it."""

import pytest

from kubehop.kube.nodes import list_images, list_nodes
from kubehop.observe.hosts.api_clients import list_clients, names_on, resolved
from tests.plan.example import cluster, node_of
from tests.real_api import api, real_api  # noqa: F401

pytestmark = pytest.mark.real


async def test_a_node_tells_its_runtime_kernel_and_images(api):  # noqa: F811
    info = {"kubeletVersion": "v1.31.4", "containerRuntimeVersion": "cri-o://1.31.0"}
    status = {"nodeInfo": info | {"kernelVersion": "6.1.0"}, "images": [{"names": ["a:1"]}, {}]}
    await api.create("/api/v1/nodes", {"metadata": {"name": "holder"}, "status": status})
    try:
        [node] = await list_nodes(api, "holder")
        assert (node.runtime, node.kernel) == ("cri-o://1.31.0", "6.1.0")
        assert (await list_images(api))["holder"] == {"a:1"}
    finally:
        await api.delete("/api/v1/nodes/holder")


async def test_the_network_plugins_endpoint_is_found_and_resolved(api):  # noqa: F811
    daemons, maps = (
        "/apis/apps/v1/namespaces/default/daemonsets",
        "/api/v1/namespaces/default/configmaps",
    )
    labels, host = {"app": "cilium"}, "KUBERNETES_SERVICE_HOST"
    agent = {"name": "agent", "image": "a", "env": [{"name": host, "value": "10.77.0.11"}]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [agent]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    calico = "kubernetes-services-endpoint"
    await api.create(daemons, {"metadata": {"name": "cilium"}, "spec": spec})
    await api.create(maps, {"metadata": {"name": calico}, "data": {host: "api.test"}})
    snapshot = cluster()
    try:
        shared, unread = await list_clients(api, snapshot)
    finally:
        await api.delete(f"{daemons}/cilium")
        await api.delete(f"{maps}/{calico}")

    assert not unread
    assert names_on(node_of(snapshot, "w1"), shared) == ["api.test"]
    views = {node.name: {"api.test": ["10.77.0.12"]} for node in snapshot.nodes}
    assert {each.name: each.addresses for each in resolved(snapshot, shared, views)} == {
        "DaemonSet default/cilium": ("10.77.0.11",),
        f"ConfigMap default/{calico}": ("10.77.0.12",),
        **dict.fromkeys(
            ["controlPlaneEndpoint", "kube-proxy", "kubelet on w1", "kubelet on w2"], ("10.77.0.1",)
        ),
    }
