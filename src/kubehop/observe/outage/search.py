"""Find the control-plane nodes with no API: log in to one, and let its etcd name the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.etcd.stored_members import stored_members
from kubehop.facts.endpoints import etcd_data_folder
from kubehop.facts.membership import member_on
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.finding import Finding
from kubehop.observe.access import Access
from kubehop.observe.outage.stranger import read_stranger

_Lead = tuple[str, str | None]
"""A name to log in to, and perhaps its address."""

_AT_ONCE = 16
_SHOWN = 5


@dataclass
class ControlPlane:
    nodes: list[Node] = field(default_factory=list)
    members: tuple[EtcdPeer, ...] = ()
    unreached: dict[str, str] = field(default_factory=dict)
    """The members whose machines could not be read, and why."""
    findings: list[Finding] = field(default_factory=list)


async def find_control_plane(access: Access) -> ControlPlane:
    """Try the leads until one is a control-plane node, and then each member that it knows."""
    if not access.api.session.authority:
        raise RefusedError(
            "The kubeconfig names no CA, so kubehop cannot tell which machines are this cluster's. "
            "Pass a copy of a control-plane node's admin.conf, even an expired one."
        )
    found, failures = ControlPlane(), dict[str, str]()
    for leads in _leads(access):
        failures |= await _visit(access, leads, found)
        if found.nodes:
            break
    else:
        advice = "Name a control-plane node with --control-plane HOST."
        reasons = list(failures.values())[:_SHOWN]
        raise RefusedError("\n".join(["No control-plane node was found.", *reasons, advice]))
    for lead in failures.keys() & set(access.leads):
        access.warn(lead, failures[lead])

    found.members = await _members(access, found.nodes)
    known = {member_on(node, found.members) for node in found.nodes}
    others = [each for each in found.members if each not in known]
    leads = [(each.name or each.address or each.id, each.address) for each in others]
    found.unreached = await _visit(access, leads, found)
    found.nodes.sort(key=lambda node: node.name)
    return found


def _leads(access: Access) -> Iterator[Sequence[_Lead]]:
    """Yield groups of hosts to try together, the likeliest first."""
    local = access.transport.local_node
    yield [(name, None) for name in filter(None, dict.fromkeys([*access.leads, local]))]
    listed = access.transport.listed()
    for start in range(0, len(listed), _AT_ONCE):
        yield listed[start : start + _AT_ONCE]
    # This comes last, since it is often a load balancer, where a login takes long to fail.
    if address := urlsplit(access.api.server).hostname:
        yield [(address, address)]


async def _visit(access: Access, leads: Sequence[_Lead], found: ControlPlane) -> dict[str, str]:
    """Add the leads that are control-plane nodes, and return why each other one is not."""
    failures = {}

    async def visit(name: str, address: str | None) -> None:
        try:
            node, findings = await read_stranger(access, name, address)
        except RefusedError as error:
            failures[name] = str(error)
            access.given_up.add(name)
            return
        if all(each.name != node.name for each in found.nodes):
            found.nodes.append(node)
            found.findings += findings

    await concurrently(visit(*lead) for lead in leads)
    return failures


async def _members(access: Access, nodes: Sequence[Node]) -> tuple[EtcdPeer, ...]:
    for node in nodes:
        if not (folder := etcd_data_folder(node)):
            continue
        told = next((member.peers for member in node.etcd), ())
        if members := told or await stored_members(access.host(node), folder):
            return members
    return ()
