"""Before a restore: check the backup, see that it is this cluster's, and find the nodes."""

import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.diff.pods import flags
from kubehop.errors import RefusedError
from kubehop.facts.pools import is_external
from kubehop.files.backup_folder import SNAPSHOT, saved_files, verify
from kubehop.goals.restore.files import plan_files
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning.restore import Attempt, Found, Member, Restore
from kubehop.model.records import BackupIndex
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.observe.nodes import DEFAULT_PKI
from kubehop.observe.restore.cluster import ask_etcd, certificates, find_node
from kubehop.plan.restore.needed_files import is_under, needs_of
from kubehop.plan.restore.planner import images_of, member_of, next_revision, unfinished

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
        if set(certificates(ca)).isdisjoint(certificates(trusted)):
            raise RefusedError(
                f"{error}\nThe kubeconfig does not have the backup's CA either, so the backup may "
                "be another cluster's. If it is the right one, pass its etc/kubernetes/admin.conf "
                "as --kubeconfig."
            ) from None
        access.warn("", "the API cannot be read, so the nodes are taken from the backup")
        return None
    if snapshot.uid != index.cluster:
        raise RefusedError(
            f"The backup is of another cluster than the one at {access.api.server}. "
            "Check the folder, --kubeconfig and --context."
        )
    return snapshot


async def observe_and_plan(
    access: Access,
    folder: Path,
    index: BackupIndex,
    members: tuple[Member, ...],
    live: Snapshot | None,
    afresh: bool,
) -> Restore:
    access.working("", "reading the nodes")
    nodes, ca = _saved_nodes(index, members), authority(index, members)
    names = {member.node for member in members}
    for node in live.nodes if live else ():
        nodes[node.name] = replace(node, control_plane=node.control_plane or node.name in names)
    _require_none_added(name for name in nodes.keys() - names if nodes[name].control_plane)
    found = await find_nodes(access, index, ca, nodes.values())
    if faults := [found[m.node].node.unreadable for m in members if not found[m.node].node.machine]:
        advice = "A restore needs every control-plane node of the backup."
        raise RefusedError("\n".join([*faults, advice]))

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
    earlier = None if afresh else unfinished(planes, digest)
    attempt = earlier or Attempt(secrets.token_hex(6), digest, next_revision(index, planes))
    expired = tuple(m.node for m in members if _has_expired(index, m, found[m.node].node))
    restore = Restore(index, members, found, attempt, bool(earlier), expired)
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


def _saved_nodes(index: BackupIndex, members: Sequence[Member]) -> dict[str, Node]:
    def bare(name: str, control_plane: bool, address: str | None, kubelet: Version) -> Node:
        return Node(name, control_plane, address, "amd64", {}, kubelet, False, False, False, "")

    nodes = {}
    for member, saved in zip(members, index.nodes, strict=True):
        address = flags(member.manifests[APISERVER], APISERVER).get("--advertise-address")
        nodes[saved.name] = bare(saved.name, True, address, saved.kubelet)
    for each in index.fleet:
        node = bare(each.name, each.name in nodes, each.address, each.kubelet)
        nodes[each.name] = node if each.reachable else replace(node, unreadable=_FOREIGN)
    return nodes


def _require_none_added(names: Iterable[str]) -> None:
    if added := ", ".join(sorted(names)):
        raise RefusedError(
            f"{added} joined the control plane after the backup, and would go on serving the "
            "present data. Run `kubeadm reset` there and delete the Node, restore, and join again."
        )


def _has_expired(index: BackupIndex, member: Member, node: Node) -> bool:
    needs = needs_of(node, member.files)
    served = {need.path for need in needs if _OWN_CERTIFICATE.search(need.by)}
    return any(
        certificate.not_valid_after_utc < datetime.now(UTC)
        for path, file in member.files.items()
        if path in served or (is_under(path, [index.certificates_dir]) and path.endswith(".crt"))
        for certificate in certificates(file.data)[:1]
    )
