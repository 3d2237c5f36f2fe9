"""Warnings about a healthy etcd: its quota and its learners. `health.py` has the blockers."""

from collections.abc import Iterator, Sequence
from typing import Literal

from kubehop.checks.health import described
from kubehop.checks.hosts.disks import size_text
from kubehop.diff.pods import flags
from kubehop.model.cluster.machine import EtcdMember
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.version import Version

_DEFAULT_QUOTA = 2 * 2**30
_NEARLY_FULL = 0.8


def check_etcd(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    first = hops[0].version
    members = {member.id: (node, member) for node in snapshot.nodes for member in node.etcd}
    for node, member in members.values():
        yield from _quota(node, member, first)
    learners = {
        peer.id: peer
        for node, member in members.values()
        for peer in member.peers
        # One that was asked itself, or a stacked one with no node, is unhealthy already.
        if peer.learner and peer.id not in members and not node.document(ETCD)
    }
    for peer in learners.values():
        message = f"The member {described(peer)} has no vote, so it does not count towards quorum."
        fix = "Promote it with `etcdctl member promote`, or remove it."
        yield checks.ETCD_LEARNER.warning("etcd", message, fix, hop=first)


def quota_of(
    node: Node, member: EtcdMember
) -> tuple[int | None, Literal["etcd", "manifest", "default"]]:
    """Return a member's quota in bytes, or None if it is turned off, and where that comes from."""
    flag = flags(node.document(ETCD) or {}, ETCD).get("--quota-backend-bytes", "")
    if flag.startswith("-"):
        return None, "manifest"
    if member.quota:
        return member.quota, "etcd"
    if flag.isdecimal() and int(flag):
        return int(flag), "manifest"
    return _DEFAULT_QUOTA, "default"


def _quota(node: Node, member: EtcdMember, hop: Version) -> Iterator[Finding]:
    manifest = node.document(ETCD)
    quota, _ = quota_of(node, member)
    if not quota or member.size < quota * _NEARLY_FULL:
        return
    whose = "its quota" if manifest or member.quota else "the default quota"
    fix = "Raise --quota-backend-bytes, or delete objects and defragment."
    if 0 < member.used < quota * _NEARLY_FULL:
        fix = f"Run `kubehop etcd defrag` to shrink it to {size_text(member.used)}."
    yield checks.ETCD_QUOTA.warning(
        f"etcd on {node.name}" if manifest else member.endpoint,
        f"etcd's database takes {member.size / quota:.0%} of {whose}, {size_text(quota)}. Drains "
        "make it grow, and etcd refuses writes when it is full.",
        fix,
        hop=hop,
    )
