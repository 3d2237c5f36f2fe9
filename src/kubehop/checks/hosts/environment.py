"""Checks of what surrounds the nodes: registries, clocks, and clients of the API."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kubehop.checks.hops import first_hops
from kubehop.diff.pods import flags
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Swap

_NOTABLE_SKEW = 5
_BACKDATING = 300  # kubeadm's certificates are valid from this many seconds before they are made.


def check_unread_hosts(snapshot: Snapshot, _hops: Sequence[Hop]) -> Iterator[Finding]:
    if not (environment := snapshot.surroundings):
        return
    for name, facts in environment.hosts.items():
        if facts.unreadable:
            message = (
                "The disks, clock, cgroups and images of this node were not checked: "
                f"{facts.unreadable}"
            )
            yield checks.HOST_UNCHECKED.warning(name, message, "Fix that, and plan again.")


def check_images(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    if not (environment := snapshot.surroundings):
        return
    versions = {hop.version for hop in hops}
    for node, images in environment.images.items():
        doubtful = [each for each in images if each.state != "pullable" and each.hop in versions]
        doubtful.sort(key=lambda each: (each.hop, each.state, each.name))
        for (hop, state), group in groupby(doubtful, lambda each: (each.hop, each.state)):
            alike = list(group)
            names, certain = ", ".join(each.name for each in alike), state == "absent"
            verdict = "cannot pull" if certain else "may be unable to pull"
            yield checks.IMAGE_PULL.finding(
                node,
                f"The node {verdict} {names}, which {hop} needs: {alike[0].reason.rstrip('.')}.",
                "Add the images to the node's registry, or load them into its container runtime.",
                blocks=certain,
                hop=hop,
            )


def check_clocks(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Compare each clock with the median control-plane clock. Our own may be the wrong one."""
    if not (environment := snapshot.surroundings):
        return
    clocks = {name: facts.clock for name, facts in environment.hosts.items() if facts.clock}
    planes = sorted((clocks[n.name], n.name) for n in snapshot.control_planes if n.name in clocks)
    if not planes:
        return
    (earliest, latest), reference = planes[(len(planes) - 1) // 2]
    renewals = first_hops(hops, Swap, lambda swap: swap.renew)
    for name, (least, most) in clocks.items():
        ahead, behind = least - latest, earliest - most
        if max(ahead, behind) < _NOTABLE_SKEW:
            continue
        way = "ahead of" if ahead > 0 else "behind"
        message = f"This node's clock is {max(ahead, behind):.0f} s {way} {reference}'s."
        if early := ahead > _BACKDATING and name in renewals:
            message += " The other nodes would reject its renewed certificates as not yet valid."
        yield checks.CLOCK_SKEW.finding(
            name,
            message,
            "Synchronise the clock. Check it with `timedatectl`.",
            blocks=early,
            hop=renewals.get(name, hops[0].version),
        )


def check_single_endpoints(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Warn of clients that reach only one of several API servers."""
    if not (environment := snapshot.surroundings):
        return
    planes = snapshot.control_planes
    restarts = first_hops(hops, Swap, lambda swap: APISERVER in swap.restart)
    if len(planes) < 2 or not restarts:
        return
    if environment.unread_clients:
        message = (
            "kubehop could not read which address it uses for the API server: "
            f"{environment.unread_clients}"
        )
        fix = "Check that this is not the address of a single control-plane node."
        yield checks.SINGLE_ENDPOINT.warning("the network plugin", message, fix)
    for node in (node for node in planes if node.name in restarts):
        own = _addresses(node)
        for client in environment.clients:
            if client.addresses and own.issuperset(client.addresses):
                yield checks.SINGLE_ENDPOINT.warning(
                    client.name,
                    f"This client reaches the API at {client.host}, which is only {node.name}. It "
                    "has no API while that API server restarts.",
                    "Point it at a load balancer, or accept that short outage.",
                    hop=restarts[node.name],
                )


def _addresses(node: Node) -> set[str | None]:
    own = flags(node.document(APISERVER) or {}, APISERVER)
    return {node.address, own.get("--advertise-address")}
