"""The control-plane nodes that a restore does not bring back. None may go on with the old data."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.etcd.client import EtcdClient
from kubehop.etcd.stored_members import stored_members
from kubehop.facts.endpoints import etcd_access, host_of
from kubehop.host.transport import Host
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.restore import Found, Member
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.outage.signs_of_life import answering
from kubehop.steps.retire import is_retired


async def later_members(
    access: Access, known: Sequence[Member], found: Mapping[str, Found]
) -> list[Node]:
    """Return a node for each etcd member that is in no backup and, with the API down, no Node."""
    read = (each for each in known if each.node in found and found[each.node].node.machine)
    if not (member := next(read, None)):
        return []
    node = found[member.node].node
    names = {*found, *(each.name for each in known), *(each.node for each in known)}
    addresses = {each.node.address for each in found.values()}
    addresses.update(host_of(url) for each in known for url in each.peer_urls.split(","))

    def is_later(peer: EtcdPeer) -> bool:
        return not (peer.learner or peer.name in names or peer.address in addresses)

    peers = filter(is_later, await _members(access.host(node), member))
    return [
        replace(node, name=each.name or each.address or each.id, address=each.address, machine=None)
        for each in peers
    ]


async def _members(host: Host, member: Member) -> Sequence[EtcdPeer]:
    """Ask etcd if it answers. An older one's disk can list members that are long gone."""
    [(endpoint, reach)] = etcd_access(member.manifests).items()
    try:
        return await EtcdClient(host, endpoint, reach).peers()
    except RefusedError:
        return await stored_members(host, member.data_dir)


async def to_retire(
    access: Access, outsiders: Sequence[Node], without: Collection[str], witness: Node
) -> tuple[Node, ...]:
    """Return the outsiders to stop. Each other one must be known to be dead."""

    async def require_dead(node: Node) -> None:
        if await is_retired(access.host(node), node.name):
            return
        if node.name not in without:
            raise RefusedError(
                f"{node.unreadable}\n{node.name} is a control-plane node that the backup does not "
                f"have, and must be stopped. If its machine is dead, pass --without {node.name}."
            )
        if alive := await answering(access.host(witness), node.address, None):
            raise RefusedError(
                f"{node.unreadable}\nBut {node.name} is not dead, and would go on serving the "
                f"present data. These still answer: {listed(alive)}.\n"
                "Mend the login, or power the machine off."
            )

    await concurrently(require_dead(node) for node in outsiders if not node.machine)
    return tuple(node for node in outsiders if node.machine)
