"""Take a snapshot of the cluster. `renders.py` adds what kubeadm would write."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.diff.redact.vault import vault
from kubehop.errors import RefusedError
from kubehop.facts.pools import is_external
from kubehop.facts.rotation import rotation_of
from kubehop.kube.client import Api
from kubehop.kube.managers import Manager, any_manager, successor
from kubehop.kube.nodes import list_nodes
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.fleet import fleet_warnings, require_local_node
from kubehop.observe.nodes import read_node
from kubehop.plan.redacted import remember_secrets
from kubehop.releases.catalog import release

_ROOT_CA = "configmap/kube-root-ca.crt"
_KEYS = (
    *(layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG, layout.CHOICES, layout.HISTORY),
    *(layout.PROXY, layout.PROXY_CONFIG, layout.COREDNS, layout.COREFILE, _ROOT_CA),
    *(layout.ROTATION, layout.TIMES),
)
_RBAC = (layout.ADMINS_BINDING, layout.COREDNS_ROLE)
_REBOOT_SECONDS = 300


async def observe(
    access: Access, visit: Callable[[Node], bool] = lambda _: True, *, for_plan: bool = False
) -> Snapshot:
    """Read the API and the nodes. A node that cannot be read has the reason in `unreadable`.

    `visit` chooses the workers to log in to. With `for_plan`, their containerd settings are read in
    the same round trip.
    """
    access.working("", "reading the cluster")
    snapshot = await read_api(access.api)
    require_local_node(access, snapshot.nodes)
    warnings = await fleet_warnings(access, snapshot.nodes)

    async def read(node: Node) -> Node:
        wanted = node.control_plane or (visit(node) and not is_external(node, access.pools))
        return await read_node(access, snapshot, node, for_plan=for_plan) if wanted else node

    nodes = await concurrently(map(read, snapshot.nodes))
    snapshot = replace(snapshot, nodes=tuple(nodes), warnings=tuple(warnings))
    remember_secrets(snapshot)
    return snapshot


async def observe_after_reboots(
    access: Access, visit: Callable[[Node], bool], *, for_plan: bool = False
) -> Snapshot:
    """Observe, giving a node that a killed run has left in its reboot some time to come back."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + _REBOOT_SECONDS
    while True:
        snapshot = await observe(access, visit, for_plan=for_plan)
        away = [node for node in snapshot.nodes if node.cordoned_by_us and node.unreadable]
        if not away or clock() > deadline:
            return snapshot
        access.working(away[0].name, "waiting for it to come back")
        await asyncio.sleep(5)


def no_workers(_: Node) -> bool:
    """Choose no worker, so that `observe` logs in only to the control plane."""
    return False


async def read_api(api: Api, *, with_rbac: bool = True) -> Snapshot:
    """Read the Nodes and kubeadm's objects. Only a plan needs those of RBAC."""
    keys = (*_KEYS, *_RBAC) if with_rbac else _KEYS
    namespace = await api.get("/api/v1/namespaces/kube-system")
    documents = await concurrently(api.find(layout.api_path(key)) for key in keys)
    objects = {key: _trimmed(each) for key, each in zip(keys, documents, strict=True) if each}
    if layout.KUBEADM_CONFIG not in objects:
        _refuse_for(await any_manager(api), api)
        raise RefusedError(
            f"The cluster at {api.server} has no kubeadm-config ConfigMap, so kubeadm does not "
            "manage it. Check --kubeconfig and --context."
        )
    _refuse_for(await successor(api), api)
    vault().key = await _marker_key(api)
    servers = "k8s-app in (kube-dns,coredns)"
    for other in await api.list(layout.api_path("deployment"), Document, labelSelector=servers):
        objects.setdefault(f"deployment/{other['metadata']['name']}", _trimmed(other))
    ca = objects.pop(_ROOT_CA, {}).get("data", {}).get("ca.crt", "")
    nodes = tuple(await list_nodes(api))
    snapshot = Snapshot(
        namespace["metadata"]["uid"], datetime.now(UTC), api.server, ca, nodes, objects
    )
    if rotation := rotation_of(snapshot):  # What the API publishes may be ahead of a node.
        snapshot = replace(snapshot, ca=ca + rotation.authorities)
    if not snapshot.control_planes:
        _refuse_for(await any_manager(api), api)
        raise RefusedError(
            f"No node at {api.server} has the label node-role.kubernetes.io/control-plane. "
            "Label the control-plane nodes."
        )
    if layout.SHARED_KUBELET_CONFIG not in objects:
        name = release(snapshot.stored_version or nodes[0].kubelet).kubelet_config_map
        objects[layout.SHARED_KUBELET_CONFIG] = _trimmed(
            await api.get(layout.api_path(f"configmap/{name}"))
        )
    remember_secrets(snapshot)
    return snapshot


async def _marker_key(api: Api) -> bytes:
    """Return the UID of kube-public. It is random, never changes, and is in no output."""
    namespace = await api.get("/api/v1/namespaces/kube-public")
    return str(namespace["metadata"]["uid"]).encode()


def _refuse_for(manager: Manager | None, api: Api) -> None:
    if manager:
        raise RefusedError(
            f"The cluster at {api.server} is run by {manager.name}, so kubeadm does not manage it. "
            f"Upgrade it with {manager.tool}, or check --kubeconfig and --context."
        )


def _trimmed(document: Document) -> Document:
    document["metadata"].pop("managedFields", None)
    return document
