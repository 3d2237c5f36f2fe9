"""Before a restore: check the backup, see that it is this cluster's, and find the nodes."""

import re
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.diff.pods import flags
from kubehop.errors import InputError, RefusedError
from kubehop.facts.pools import is_external
from kubehop.facts.rotation import authorities_of
from kubehop.files.backup_folder import SNAPSHOT, saved_files, verify
from kubehop.goals.restore.files import plan_files
from kubehop.goals.restore.outsiders import later_members, to_retire
from kubehop.goals.restore.rotated import as_rotated, has_rotated
from kubehop.host.inspect import read_certificate
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning.restore import Attempt, Found, Member, Restore
from kubehop.model.records import BackupIndex
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.observe.nodes import DEFAULT_PKI
from kubehop.observe.restore.cluster import ask_etcd, certificates, find_node
from kubehop.plan.restore.needed_files import is_under, needs_of
from kubehop.plan.restore.planner import images_of, mark_of, member_of, next_revision, unfinished

_FOREIGN = "kubehop never logs in to it."
# The flags and fields that name a component's own certificate, and not a bundle of CAs.
_OWN_CERTIFICATE = re.compile(r"cert-?file|cert-key|client-?cert", re.IGNORECASE)


def open_backup(folder: Path) -> tuple[BackupIndex, tuple[Member, ...]]:
    index = verify(folder)
    members = tuple(member_of(n.name, saved_files(folder, index, n.name)) for n in index.nodes)
    if SNAPSHOT not in index.digests or not members:
        raise RefusedError(f"{folder} lacks the etcd snapshot or the nodes. Use another backup.")
    for member in members:
        images_of(member)
    if not certificates(authority(index, members)):
        raise RefusedError(f"{folder} does not hold the cluster's ca.crt. Use another backup.")
    return index, members


def authority(index: BackupIndex, members: Sequence[Member]) -> bytes:
    file = members[0].files.get(str(Path(index.certificates_dir, "ca.crt")))
    return file.data if file else b""


async def live_cluster(
    access: Access, index: BackupIndex, ca: bytes, trusted: bytes
) -> Snapshot | None:
    """Read the cluster from the API, if that answers. `trusted` holds the kubeconfig's CAs."""
    try:
        snapshot = await read_api(access.api)
    except RefusedError as error:
        if not await _is_one_cluster(access, index, ca, trusted):
            raise RefusedError(
                f"{error}\nThe kubeconfig does not have the backup's CA either, so the backup may "
                "be another cluster's. If it is the right one, pass its etc/kubernetes/admin.conf "
                "as --kubeconfig."
            ) from None
        access.warn("", "the API cannot be read, so the nodes are taken from the backup")
        return None
    # A backup that was taken in an outage knows its cluster only by the CA.
    authorities = (read_certificate(each).digest for each in certificates(snapshot.ca.encode()))
    if index.cluster not in (snapshot.uid, *(f"ca:{digest}" for digest in authorities)):
        raise RefusedError(
            f"The backup is of another cluster than the one at {access.api.server}. "
            "Check the folder, --kubeconfig and --context."
        )
    return snapshot


async def _is_one_cluster(access: Access, index: BackupIndex, ca: bytes, trusted: bytes) -> bool:
    """Whether the kubeconfig has the backup's CA, or one that a node knows as its successor."""
    if not set(certificates(ca)).isdisjoint(certificates(trusted)):
        return True
    digests = {read_certificate(each).digest for each in certificates(trusted)}
    saved = {each.name for each in index.nodes}
    nodes = (_bare(n.name, True, n.address, n.kubelet) for n in index.fleet if n.name in saved)
    machines = (each.node.machine for each in (await find_nodes(access, index, ca, nodes)).values())
    return any(machine and digests & authorities_of(machine) for machine in machines)


async def observe_and_plan(
    access: Access,
    folder: Path,
    index: BackupIndex,
    saved: tuple[Member, ...],
    live: Snapshot | None,
    afresh: bool,
    without: Collection[str] = (),
) -> Restore:
    access.working("", "reading the nodes")
    nodes, ca = _saved_nodes(index, saved), authority(index, saved)
    names = {member.node for member in saved}
    for node in live.nodes if live else ():
        nodes[node.name] = replace(node, control_plane=node.control_plane or node.name in names)
    found = await find_nodes(access, index, ca, nodes.values())
    found |= await find_nodes(access, index, ca, await later_members(access, saved, found))
    unknown = [name for name in without if name not in found and name not in index.missing]
    members = _members_to_restore(saved, found, without)
    if rotated := has_rotated((member, found[member.node]) for member in members):
        hosts, pki = (access.host(found[m.node].node) for m in members), index.certificates_dir
        members = tuple(await concurrently(map(partial(as_rotated, folder=pki), hosts, members)))
    kept = {member.node for member in members}
    outsiders = [each.node for each in found.values() if each.node.control_plane]
    outsiders = [found.pop(node.name).node for node in outsiders if node.name not in kept]
    retired = await to_retire(access, outsiders, without, found[members[0].node].node)
    access.given_up.update(without)

    async def with_etcd(member: Member) -> Found:
        each = found[member.node]
        host, machine = access.host(each.node), each.node.machine
        if machine and "kubectl" not in machine.binaries:
            await access.cache.find(host, each.node, each.node.kubelet, "kubectl")
        revision, peers = await ask_etcd(host, member)
        return each._replace(revision=revision, peers=peers)

    planes = await concurrently(map(with_etcd, members))
    found |= {each.node.name: each for each in planes}
    digest = index.digests[SNAPSHOT]
    earlier = None if afresh else unfinished(planes, digest, without)
    if unknown and not earlier:  # Once etcd is restored, nothing knows a later node any more.
        raise InputError(f"--without names no known node: {listed(unknown)}. Check the spelling.")
    ident = secrets.token_hex(4) + mark_of(without)
    attempt = earlier or Attempt(ident, digest, next_revision(index, planes))
    expired = tuple(m.node for m in members if _has_expired(index, m, found[m.node].node))
    restore = Restore(
        index, members, found, attempt, bool(earlier), expired, tuple(without), retired, rotated
    )
    restore.found.update(await plan_files(access, restore, folder / SNAPSHOT))
    return restore


async def find_nodes(
    access: Access, index: BackupIndex, ca: bytes, nodes: Iterable[Node]
) -> dict[str, Found]:
    async def find(node: Node) -> Found:
        if node.unreadable or is_external(node, access.pools):
            return Found(replace(node, unreadable=_FOREIGN))
        pki = index.certificates_dir if node.control_plane else DEFAULT_PKI
        return await find_node(access, node, pki, ca.decode(errors="replace"))

    return {each.node.name: each for each in await concurrently(map(find, nodes))}


def _bare(name: str, control_plane: bool, address: str | None, kubelet: Version) -> Node:
    return Node(name, control_plane, address, "amd64", {}, kubelet, False, False, False, "")


def _saved_nodes(index: BackupIndex, members: Sequence[Member]) -> dict[str, Node]:
    nodes = {}
    for member, saved in zip(members, index.nodes, strict=True):
        address = flags(member.manifests[APISERVER], APISERVER).get("--advertise-address")
        nodes[saved.name] = _bare(saved.name, True, address, saved.kubelet)
    for each in index.fleet:
        control_plane = each.name in nodes or each.name in index.missing
        node = _bare(each.name, control_plane, each.address, each.kubelet)
        nodes[each.name] = node if each.reachable else replace(node, unreadable=_FOREIGN)
    return nodes


def _members_to_restore(
    saved: Sequence[Member], found: Mapping[str, Found], without: Collection[str]
) -> tuple[Member, ...]:
    workers = [name for name in without if name in found and not found[name].node.control_plane]
    if workers:
        raise InputError(f"--without is for control-plane nodes. Leave out {listed(workers)}.")
    if not (members := tuple(member for member in saved if member.node not in without)):
        raise InputError("--without leaves no control-plane node of the backup. Keep at least one.")
    if unread := [found[m.node].node for m in members if not found[m.node].node.machine]:
        names = ",".join([*without, *(node.name for node in unread)])
        advice = f"Bring it back. If a machine is gone for good, pass --without {names}."
        raise RefusedError("\n".join([*(node.unreadable for node in unread), advice]))
    return members


def _has_expired(index: BackupIndex, member: Member, node: Node) -> bool:
    needs = needs_of(node, member.files)
    served = {need.path for need in needs if _OWN_CERTIFICATE.search(need.by)}
    return any(
        certificate.not_valid_after_utc < datetime.now(UTC)
        for path, file in member.files.items()
        if path in served or (is_under(path, [index.certificates_dir]) and path.endswith(".crt"))
        for certificate in certificates(file.data)[:1]
    )
