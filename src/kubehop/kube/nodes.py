"""Node objects, as the API has them."""

from datetime import datetime

from kubehop.errors import RefusedError
from kubehop.host.transport import shortened
from kubehop.kube.client import Api
from kubehop.model.cluster.snapshot import CORDON_MARK, DEFERRED_MARK, Node
from kubehop.model.layout import ROLES, SOCKET_ANNOTATION
from kubehop.model.value import Value
from kubehop.model.version import Version

MAX_REASON = 1000
DEFERRED_KUBELET_MARK = "kubehop.io/deferred-kubelet"
"""The version that a node's kubelet had when the node was deferred."""
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class _Metadata(Value, frozen=True):
    name: str
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Taint(Value, frozen=True):
    key: str
    effect: str = ""


class _Spec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[_Taint, ...] | None = None


class _Typed(Value, frozen=True):
    type: str
    address: str = ""
    status: str = ""


class _Info(Value, frozen=True):
    architecture: str = ""
    kubelet_version: str = ""
    container_runtime_version: str = ""
    kernel_version: str = ""


class _Status(Value, frozen=True):
    addresses: tuple[_Typed, ...] = ()
    conditions: tuple[_Typed, ...] = ()
    node_info: _Info = _Info()


class _Node(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Image(Value, frozen=True):
    names: tuple[str, ...] | None = None


class _Store(Value, frozen=True):
    images: tuple[_Image, ...] | None = None


class _Holder(Value, frozen=True):
    metadata: _Metadata
    status: _Store = _Store()


class _Renewal(Value, frozen=True):
    renew_time: datetime | None = None


class _Lease(Value, frozen=True):
    metadata: _Metadata
    spec: _Renewal = _Renewal()


async def list_nodes(api: Api, name: str | None = None) -> list[Node]:
    """List the nodes, or the one with that name. Control-plane nodes come first."""
    only = f"metadata.name={name}" if name else None
    nodes = map(_node, await api.list("/api/v1/nodes", _Node, fieldSelector=only))
    return sorted(nodes, key=lambda node: not node.control_plane)


async def list_heartbeats(api: Api) -> dict[str, datetime | None]:
    """Return when each kubelet last renewed its Lease, by its own clock."""
    leases = await api.list(_LEASES, _Lease)
    return {lease.metadata.name: lease.spec.renew_time for lease in leases}


async def list_images(api: Api) -> dict[str, set[str]]:
    """List the images on each node. A kubelet reports only its largest, 50 by default."""
    return {
        node.metadata.name: {
            name for image in node.status.images or () for name in image.names or ()
        }
        for node in await api.list("/api/v1/nodes", _Holder)
    }


async def list_annotated(api: Api, key: str) -> dict[str, str]:
    """Return that annotation's value on each node that has it."""
    nodes = await api.list("/api/v1/nodes", _Node)
    annotations = {node.metadata.name: node.metadata.annotations or {} for node in nodes}
    return {name: own[key] for name, own in annotations.items() if key in own}


async def list_outdated_deferrals(api: Api) -> list[str]:
    """Name the nodes that were deferred under another kubelet than they run now."""
    nodes = await api.list("/api/v1/nodes", _Node)
    return [node.metadata.name for node in nodes if _deferral_is_outdated(node)]


def _deferral_is_outdated(listed: _Node) -> bool:
    then = Version.reported((listed.metadata.annotations or {}).get(DEFERRED_KUBELET_MARK, ""))
    return then is not None and then != Version.reported(listed.status.node_info.kubelet_version)


def _node(listed: _Node) -> Node:
    name, status = listed.metadata.name, listed.status
    labels, annotations = listed.metadata.labels or {}, listed.metadata.annotations or {}
    if not (kubelet := Version.reported(status.node_info.kubelet_version)):
        raise RefusedError(
            f"The Node {name} reports no kubelet version, so skew cannot be judged. "
            "Start its kubelet, or delete the Node."
        )
    internal = (each.address for each in status.addresses if each.type == "InternalIP")
    deferred = "" if _deferral_is_outdated(listed) else annotations.get(DEFERRED_MARK, "")
    return Node(
        name,
        control_plane=any(role in labels for role in ROLES),
        address=next(internal, None),
        arch=status.node_info.architecture,
        labels=labels,
        kubelet=kubelet,
        ready=_Typed("Ready", status="True") in status.conditions,
        cordoned=listed.spec.unschedulable,
        cordoned_by_us=CORDON_MARK in annotations,
        cri_socket=annotations.get(SOCKET_ANNOTATION, ""),
        runtime=status.node_info.container_runtime_version,
        kernel=status.node_info.kernel_version,
        deferred=shortened(deferred, MAX_REASON),
        reserved=any(t.key in ROLES and t.effect == "NoSchedule" for t in listed.spec.taints or ()),
    )
