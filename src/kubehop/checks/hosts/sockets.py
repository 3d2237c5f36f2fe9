"""Check the CRI socket that kubeadm has recorded against the one that the kubelet uses."""

from collections.abc import Iterator, Sequence

from kubehop.checks.hops import first_hops
from kubehop.model import layout
from kubehop.model.cluster.environment import HostFacts, socket_path
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Kubeadm
from kubehop.model.version import Version
from kubehop.releases.catalog import release


def check_sockets(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    if not (environment := snapshot.surroundings):
        return
    first_run = first_hops(hops, Kubeadm)
    for node in snapshot.nodes:
        facts = environment.hosts.get(node.name)
        if facts and facts.socket and node.name in first_run:
            yield from _of_node(node, facts, first_run[node.name])


def _of_node(node: Node, facts: HostFacts, version: Version) -> Iterator[Finding]:
    """Judge one node. Only on a control-plane node must kubeadm reach the runtime."""
    retired = release(version).instance_config
    # With no flag or setting to go by, the kubelet's socket is the annotation's.
    right = "SOCKET" if socket_path(facts.socket) in facts.dead_sockets else facts.socket
    in_file = node.instance_socket is not None and (retired or not node.cri_socket)
    if in_file:
        recorded, place = node.instance_socket, layout.INSTANCE_CONFIG
        fix = f"Set containerRuntimeEndpoint there to {right}."
    else:
        recorded, place = node.cri_socket, "The Node object"
        annotation = f"{layout.SOCKET_ANNOTATION}={right}"
        fix = f"Run `kubectl annotate --overwrite node {node.name} {annotation}`."

    if not recorded:
        if retired or in_file:
            return
        message, fatal = (
            f"The Node object names no CRI socket, which kubeadm {version} reads.",
            True,
        )
    elif socket_path(recorded) in facts.dead_sockets:
        message, fatal = f"{place} names the CRI socket {recorded}, which does not exist.", True
    elif socket_path(recorded) != socket_path(facts.socket):
        message = f"{place} names the CRI socket {recorded}, but the kubelet uses {facts.socket}."
        fatal = False
    else:
        return
    blocks = fatal and node.control_plane
    yield checks.CRI_SOCKET.finding(node.name, message, fix, blocks=blocks, hop=version)
