"""Find the node to remove, and whether the API, etcd and the network agree that it is dead."""

from dataclasses import replace
from datetime import timedelta

from kubehop.checks.health import hex_id
from kubehop.facts.endpoints import host_of
from kubehop.facts.kubeconfigs import servers_in
from kubehop.facts.membership import member_on, members_of, serving
from kubehop.facts.pools import is_external
from kubehop.goals.remove.planning import Leaver
from kubehop.goals.remove.pointers import hosts_in_use
from kubehop.host.facts import read_facts
from kubehop.kube.nodes import list_heartbeats
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.observe.access import Access
from kubehop.observe.outage.signs_of_life import answering
from kubehop.steps.retire import is_retired

CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
_LEASE = timedelta(seconds=40)


async def find_leaver(access: Access, snapshot: Snapshot, name: str) -> Leaver | None:
    """Return what is left of a node: its Node, its etcd member, or both. None if neither."""
    node = next((each for each in snapshot.nodes if each.name == name), None)
    if not (member := _member(snapshot, node, name)) and not node:
        return None
    uid = hex_id(member) if member else ""
    if node:
        uid = (await access.api.get(f"/api/v1/nodes/{name}"))["metadata"]["uid"]
    info = await access.api.find(CLUSTER_INFO) or {}
    published = tuple(servers_in((info.get("data") or {}).get("kubeconfig", "")))
    leaver = Leaver(name, uid, node, member, "silent", published=published)
    if member or (node and node.control_plane):
        leaver = replace(leaver, aliases=await _aliases(access, snapshot, leaver))
    if node and node.machine:
        return replace(leaver, machine="read")
    if node and is_external(node, access.pools):
        return replace(leaver, machine="foreign")
    if node and await is_retired(access.host(node), name):
        return replace(leaver, machine="retired")
    return replace(leaver, signs_of_life=await _signs_of_life(access, snapshot, node, member))


async def _aliases(access: Access, snapshot: Snapshot, leaver: Leaver) -> frozenset[str]:
    """Let another node resolve the names that are in use for the API."""
    others = (node for node in serving(snapshot.control_planes) if node.name != leaver.name)
    if not (witness := next(others, None)):
        return frozenset()
    names = sorted({*hosts_in_use(snapshot, leaver.name), *map(host_of, leaver.published)})
    _, resolved = await read_facts(access.host(witness), {}, sockets=(), names=names)
    return frozenset(name for name, found in resolved.items() if found <= leaver.addresses)


def _member(snapshot: Snapshot, node: Node | None, name: str) -> EtcdPeer | None:
    members = members_of(snapshot)
    # A replacement may have the dead node's address or its name in etcd.
    taken = {member_on(n, members) for n in snapshot.control_planes if n.machine and n != node}
    free = [each for each in members if each not in taken]
    if node:
        return member_on(node, free) if node.control_plane else None
    return next((each for each in free if name in (each.name, hex_id(each))), None)


async def _signs_of_life(
    access: Access, snapshot: Snapshot, node: Node | None, member: EtcdPeer | None
) -> tuple[str, ...]:
    signs = []
    if node and node.ready:  # With no controller-manager at work, Ready can be stale.
        heard = (await list_heartbeats(access.api)).get(node.name)
        if heard and await access.api.time() - heard < _LEASE:
            signs.append("its kubelet reports to the API")
    witnesses = serving(snapshot.control_planes)
    address = node.address if node else member.address if member else None
    if any(each.address == address and each.machine for each in snapshot.nodes):
        return tuple(signs)  # What answers there is its replacement.
    if not witnesses:
        return (*signs, "no control-plane node could be asked whether it answers")
    answers = await answering(access.host(witnesses[0]), address, member)
    return (*signs, *(f"its {each} answers" for each in answers))
