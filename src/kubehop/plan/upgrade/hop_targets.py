"""The route as the hops to plan, and the releases that must be rendered for them."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from kubehop.facts.ownership import addons_of
from kubehop.facts.pools import WINDOWS, pool_of
from kubehop.facts.versions import choices_of, marker_of, running, stored_version
from kubehop.model import selector
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route, Versions
from kubehop.model.version import Version
from kubehop.plan.phases import KUBEADM_PHASES, Selection
from kubehop.skew.policy import reach
from kubehop.skew.route import route

LATECOMER = "kubehop.io/latecomer"
"""Holds a worker that has joined during the run. Only a snapshot has this label, never a Node."""


class HopTarget(NamedTuple):
    version: Version
    control_plane: bool
    workers: tuple[str, ...] = ()


def versions_of(snapshot: Snapshot, request: Request | None = None) -> Versions:
    proxy = addons_of(snapshot, request.addons if request else None)["kube-proxy"]
    return Versions(
        tuple(map(running, snapshot.nodes)),
        proxy.version if proxy.state == "managed" else None,
        stored_version(snapshot),
    )


def may_roll(node: Node, request: Request) -> bool:
    """Whether the request lets this worker be upgraded or replaced."""
    chosen = selector.matches(selector.parse(request.selector), node.labels)
    pool = pool_of(node, request.pools)
    held = request.workers == "hold" or (pool and pool.hold) or LATECOMER in node.labels
    return chosen and not held


def route_of(snapshot: Snapshot, request: Request) -> Route:
    phases = Selection(request, choices_of(snapshot).skips)
    versions = versions_of(snapshot, request)
    way = route(
        versions,
        request.target,
        via=request.via,
        workers=request.workers,
        movable={node.name for node in snapshot.nodes if may_roll(node, request)},
        kube_proxy_moves=phases.runs("addon/kube-proxy"),
    )
    windows = {node.name for node in snapshot.nodes if pool_of(node, request.pools) == WINDOWS}
    return hold_where_legal(way, versions, windows)


def hold_where_legal(way: Route, versions: Versions, spared: Collection[str]) -> Route:
    """Change the route so that the `spared` workers move only where skew demands it."""
    if not spared or not way.steps or (last := way.steps[-1]).kind != "workers":
        return way
    earlier = way.steps[:-1]
    kubelets = {node.name: node.kubelet for node in versions.workers}
    for step in earlier:
        kubelets |= dict.fromkeys(step.nodes, step.to)
    held = [n for n in last.nodes if n in spared and reach(kubelets[n]) >= last.to.series]
    staying = set(held)
    rolled = tuple(name for name in last.nodes if name not in staying)
    return Route(
        (*earlier, replace(last, nodes=rolled)) if rolled else earlier,
        way.drains - len(held),
        way.drains_saved - sum(max(0, last.to.minor - kubelets[name].minor - 1) for name in held),
        (*way.held, *held),
    )


def hop_targets(snapshot: Snapshot, request: Request, way: Route) -> list[HopTarget]:
    """Group the route's steps by version.

    A hop at the present version is added for unfinished work that no version shows.
    """
    present = max(filter(None, (running(node).apiserver for node in snapshot.control_planes)))
    climbs = [step.to for step in way.steps if step.kind == "control-plane"]
    owed = any(set(marker_of(n).owed) & set(KUBEADM_PHASES) for n in snapshot.control_planes)
    targets = {present: HopTarget(present, True)} if owed or not climbs else {}
    for step in way.steps:
        target = targets.get(step.to, HopTarget(step.to, False))
        if step.kind == "control-plane":
            targets[step.to] = target._replace(control_plane=True)
        else:
            targets[step.to] = target._replace(workers=step.nodes)
    last = targets[max(targets)]
    arrived = [
        node.name
        for node in snapshot.nodes
        if not node.control_plane
        and may_roll(node, request)
        and running(node).kubelet == last.version
    ]
    targets[last.version] = last._replace(workers=(*arrived, *last.workers))
    return [targets[version] for version in sorted(targets)]
