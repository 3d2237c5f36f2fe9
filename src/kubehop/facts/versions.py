"""Which version everything runs, and which release's kubeadm wrote each file."""

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER
from kubehop.model.planning.route import NodeVersions
from kubehop.model.records import CHOICES_ENTRY, Choices, Marker, read_record
from kubehop.model.value import Document, to_json
from kubehop.model.version import Version


def running(node: Node) -> NodeVersions:
    """Return the version that each of the node's processes reports."""
    processes = node.machine.processes if node.machine else {}
    reported = {name: process.version for name, process in processes.items()}
    return NodeVersions(
        node.name,
        node.control_plane,
        kubelet=reported.get("kubelet") or node.kubelet,
        apiserver=node.apiserver.version if node.apiserver else None,
        controller_manager=reported.get(CONTROLLER_MANAGER),
        scheduler=reported.get(SCHEDULER),
    )


def manifest_version(node: Node, part: str) -> Version | None:
    """Return a static pod's version, from its image tag or else from its process."""
    versions = running(node)
    reported = {
        APISERVER: versions.apiserver,
        CONTROLLER_MANAGER: versions.controller_manager,
        SCHEDULER: versions.scheduler,
    }
    return image_version(node.document(part) or {}, part) or reported.get(part)


def stored_version(snapshot: Snapshot) -> Version:
    """Return the version in kubeadm-config.

    If that is a label such as `stable`, return the oldest API server's version.
    """
    nodes = snapshot.control_planes
    return snapshot.stored_version or min(
        manifest_version(node, APISERVER) or node.kubelet for node in nodes
    )


def require_one_version(snapshot: Snapshot) -> None:
    stored = stored_version(snapshot)
    for node in snapshot.control_planes:
        for part in (APISERVER, CONTROLLER_MANAGER, SCHEDULER):
            if (version := manifest_version(node, part)) != stored:
                raise RefusedError(
                    f"{part} on {node.name} is at {version} and kubeadm-config at {stored}. "
                    f"Finish that first: kubehop upgrade apply {max(stored, version or stored)}"
                )


def marker_of(node: Node) -> Marker:
    version = manifest_version(node, APISERVER) or node.kubelet
    if text := node.text(layout.MARKER):
        marker = read_record(text, Marker, f"{node.name}:{layout.MARKER}")
        if marker.version == version:
            return marker
    return Marker(version)


def choices_of(snapshot: Snapshot) -> Choices:
    text = snapshot.data(layout.CHOICES).get(CHOICES_ENTRY)
    return read_record(text, Choices, layout.CHOICES) if text else Choices()


def choices_object(choices: Choices) -> Document:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": layout.CHOICES.partition("/")[2], "namespace": "kube-system"},
        "data": {CHOICES_ENTRY: to_json(choices).decode()},
    }


def without_workers(snapshot: Snapshot) -> Snapshot:
    """Drop the workers. This makes `likely_writers`, which walks all nodes, cheap to call."""
    return replace(snapshot, nodes=tuple(snapshot.control_planes))


def likely_writers(snapshot: Snapshot, node: Node | None, target: str) -> list[Version]:
    """List the kubeadm releases that may have written a file or object, likeliest first."""
    stored = stored_version(snapshot)
    if target == KUBELET:
        return [stored]
    if node and target != ETCD:
        return [manifest_version(node, target) or stored]
    if target == layout.PROXY:
        return [image_version(snapshot.objects[target], "kube-proxy") or stored, stored]
    markers = [marker_of(each) for each in ([node] if node else snapshot.control_planes)]
    hints = [marker.writers.get(ETCD if node else layout.COREDNS) for marker in markers]
    return [*filter(None, hints), *(marker.version for marker in markers), stored]
