"""Who belongs to the control plane and to etcd, where some of them may be dead."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubehop.diff.pods import flags
from kubehop.model import layout
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, ETCD


def without_unread(snapshot: Snapshot) -> Snapshot:
    """Move the unread control-plane nodes to `unreached`, unless that is all of them."""
    unread = {node.name: node.unreadable for node in snapshot.control_planes if not node.machine}
    if len(unread) == len(snapshot.control_planes):
        return snapshot
    nodes = tuple(node for node in snapshot.nodes if node.name not in unread)
    return replace(snapshot, nodes=nodes, unreached=snapshot.unreached | unread)


def serving(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that have an API server's manifest. Those with a healthy etcd come first."""
    found = [node for node in nodes if node.text(layout.path_of(APISERVER)) is not None]
    return sorted(found, key=lambda node: not any(each.serves_reads for each in node.etcd))


def members_of(snapshot: Snapshot) -> tuple[EtcdPeer, ...]:
    """List the members of stacked etcd, as the healthiest one knows them."""
    stacked = (node for node in serving(snapshot.nodes) if node.text(layout.path_of(ETCD)))
    told = (member.peers for node in stacked for member in node.etcd if member.peers)
    return next(told, snapshot.stored_members)


def member_on(node: Node, members: Iterable[EtcdPeer]) -> EtcdPeer | None:
    """Find a node's etcd member, by its manifest if that was read, and else by name or address."""
    own = flags(node.document(ETCD) or {}, ETCD).get("--initial-advertise-peer-urls", "")
    members = list(members)
    candidates = [
        *(each for each in members if set(each.urls) & set(own.split(","))),
        *(each for each in members if each.name == node.name),
        *(each for each in members if node.address and each.address == node.address),
    ]
    return next(iter(candidates), None)


def quorum_of(members: Iterable[EtcdPeer]) -> int:
    """Count how many of these members must be up for etcd to work."""
    return sum(not member.learner for member in members) // 2 + 1
