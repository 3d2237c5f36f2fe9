"""The swaps that bring the static pods to a hop's version, one node at a time."""

from collections.abc import Sequence

from kubehop.diff.pods import image_version, tag_path
from kubehop.facts.endpoints import is_own_server
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.difference import Difference
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Action, Swap, Update, Write, unfold
from kubehop.model.records import Marker
from kubehop.model.value import Document
from kubehop.plan.builder import HopBuilder
from kubehop.plan.edits.find import CLUSTER
from kubehop.plan.nodes.etcd_guards import pinned_tag
from kubehop.plan.nodes.etcd_required_patch import last_stop_swap
from kubehop.plan.nodes.guards import guard_manifest
from kubehop.plan.nodes.readers import readers_note, readers_of_renewed
from kubehop.plan.nodes.virtual_ip import virtual_ip_of
from kubehop.plan.phases import CERTS, KUBEADM_PHASES
from kubehop.releases.catalog import release

PHASES = {part: f"control-plane/{part.removeprefix('kube-')}" for part in STATIC_PODS}
_FIELDS = {APISERVER: "apiserver", CONTROLLER_MANAGER: "controller_manager", SCHEDULER: "scheduler"}
_ADMINS: Document = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "kubeadm:cluster-admins"},
    "roleRef": {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": "cluster-admin",
    },
    "subjects": [
        {"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "kubeadm:cluster-admins"}
    ],
}


def plan_static_pods(hop: HopBuilder) -> None:
    nodes = in_swap_order(hop.builder.snapshot.control_planes)
    passes: list[Sequence[str]] = [STATIC_PODS]
    if len(nodes) > 1 and any(map(_controllers_reach_others, nodes)):
        passes = [(ETCD, APISERVER), (CONTROLLER_MANAGER, SCHEDULER)]
    hop.steps += filter(None, (last_stop_swap(hop, node) for node in nodes))
    swaps = [swap for parts in passes for node in nodes if (swap := _swap(hop, node, parts))]
    if any(swap.renew for swap in swaps):
        _bind_admins(hop)
    hop.steps += swaps


def in_swap_order(nodes: Sequence[Node]) -> list[Node]:
    """Sort the nodes so that etcd's leader is last. Leadership then moves only once."""
    return sorted(nodes, key=lambda node: len(node.etcd) == 1 and node.etcd[0].leader)


def write_manifests(hop: HopBuilder, node: Node, parts: Sequence[str]) -> dict[str, Write]:
    """Plan a write for each of those manifests whose meaning changes."""
    writes = {}
    for part in parts:
        old = hop.state.documents[node.name, part]
        carried = hop.carry(node.name, part)
        if part == ETCD and pinned_tag(hop.builder.snapshot):
            carried.reasons.append((Difference(tag_path(old, ETCD), "", None, None), "config"))
        if hop.take(node.name, part, carried):
            guard_manifest(hop, node, part, old, carried.wanted)
            text = hop.manifest_text(node.name, part, carried.wanted)
            writes[part] = hop.write(node, layout.path_of(part), text)
    return writes


def with_dependents(hop: HopBuilder, node: Node, parts: set[str]) -> tuple[str, ...]:
    """Add the static pods that must restart with `parts`.

    All restart with etcd: the API server must stop before it, and the controllers would lose their
    lease anyway. The controller-manager restarts with the API server: if it outlives such restarts
    it backs off for longer each time, until it declares healthy nodes dead.
    """
    own = [part for part in STATIC_PODS if (node.name, part) in hop.builder.tracked]
    if APISERVER in parts:
        parts = parts | {CONTROLLER_MANAGER}
    return tuple(part for part in own if part in parts or ETCD in parts)


def changes_etcd_minor(before: Document, after: Document) -> bool:
    old, new = image_version(before, ETCD), image_version(after, ETCD)
    return bool(old and new and old.series != new.series)


def stops_api(step: Swap | Action, control_planes: int) -> bool:
    """Say whether a step stops the only API server, or one of two etcd members."""
    parts = step.restart if isinstance(step, Swap) else step.restarts if step.swaps else ()
    if isinstance(step, Action) and step.disrupts:
        parts = STATIC_PODS
    loses_quorum = control_planes == 2 and ETCD in parts
    return APISERVER in parts and (control_planes == 1 or loses_quorum)


def note_outage(hop: HopBuilder) -> None:
    """Say when the API is away, or its address moves so that it is not."""
    snapshot, swaps = hop.builder.snapshot, [s for s in unfold(hop.steps) if isinstance(s, Swap)]
    for node in (hop.builder.nodes[swap.node] for swap in swaps if APISERVER in swap.restart):
        if address := virtual_ip_of(snapshot, node):
            hop.notes.append(
                f"{address.container} restarts on a node that holds {address.host}, so that the "
                "address moves before the API server stops."
            )
    count = len(snapshot.control_planes)
    stops = sum(stops_api(swap, count) for swap in swaps)
    if stops:
        cause = "one control-plane node" if count == 1 else "two etcd members"
        hop.notes.append(
            f"With {cause}, the API is away during each of {stops} swap(s). Workloads keep running."
        )


def _swap(hop: HopBuilder, node: Node, parts: Sequence[str]) -> Swap | None:
    builder, name = hop.builder, node.name
    marker, before = hop.state.markers[name], hop.state.documents.get((name, ETCD), {})
    free = [
        part
        for part in parts
        if (tracked := builder.tracked.get((name, part)))
        and hop.phases.runs(PHASES[part])
        and tracked.writer <= hop.version
    ]
    writes = write_manifests(hop, node, free)
    due = APISERVER in parts and (marker.version < hop.version or CERTS in marker.owed)
    renew = due and hop.phases.runs(CERTS) and _can_sign(hop, node)
    if renew and marker.version < hop.version and not hop.phases.runs(PHASES[APISERVER]):
        hop.block(  # No marker could say that it was done, so every run would renew again.
            checks.PHASE_SELECTION,
            CERTS,
            f"An upgrade renews a node's certificates as its API server moves to {hop.version}.",
            "Skip this phase too, or let control-plane/apiserver run. To renew only, run "
            "`kubehop certs renew`.",
        )
    if not writes and not renew:
        return None

    restart = set(writes)
    if renew:  # etcd reads its certificates anew for each connection, so its skip can stand.
        restart |= {part for part in STATIC_PODS if part != ETCD or part in free}
    moved = {_FIELDS[part]: hop.version for part in writes if part != ETCD}
    hop.state.move(name, **moved)
    marker = _advanced(
        hop, node, marker, APISERVER in writes, ETCD in free, settled=hop.phases.runs(CERTS)
    )
    readers = readers_of_renewed(builder.snapshot, node) if renew else ()
    hop.notes += readers_note(readers)
    return Swap(
        name,
        hop.version,
        writes=(*writes.values(), hop.mark(node, marker)),
        restart=with_dependents(hop, node, restart),
        renew=renew,
        keep_etcd=ETCD in writes and changes_etcd_minor(before, hop.state.documents[name, ETCD]),
        readers=readers,
    )


def _advanced(
    hop: HopBuilder, node: Node, marker: Marker, api_moved: bool, etcd_moved: bool, settled: bool
) -> Marker:
    """Return the node's marker as it is once the swap has succeeded."""
    version, owed, writers = marker.version, set(marker.owed), dict(marker.writers)
    if api_moved and version < hop.version:
        version, owed = hop.version, {CERTS, *KUBEADM_PHASES}
        for key in ((node.name, ETCD), (CLUSTER, layout.COREDNS)):
            if tracked := hop.builder.tracked.get(key):
                writers[key[1]] = tracked.writer
    if etcd_moved:
        writers[ETCD] = hop.version
    if settled:
        owed.discard(CERTS)
    hints = {target: writer for target, writer in writers.items() if writer != version}
    return Marker(version, tuple(sorted(owed)), hints)


def _can_sign(hop: HopBuilder, node: Node) -> bool:
    signers = node.machine.signers if node.machine else ()
    if "ca" not in signers:
        hop.notes.append(
            "The cluster CA is external: kubehop cannot renew what it signed. Get new "
            "certificates from whoever holds its key."
        )
    return bool(signers)


def _controllers_reach_others(node: Node) -> bool:
    servers = node.machine.servers if node.machine else {}
    configs = ("controller-manager.conf", "scheduler.conf")
    return not all(is_own_server(node, servers[name]) for name in configs if name in servers)


def _bind_admins(hop: HopBuilder) -> None:
    """Bind kubeadm:cluster-admins. A renewed admin.conf is no longer in system:masters."""
    known = layout.ADMINS_BINDING in hop.builder.snapshot.objects
    if release(hop.version).admin_group_binding and not known:
        hop.show(CLUSTER, layout.ADMINS_BINDING, {}, _ADMINS)
        hop.steps.append(Update(layout.ADMINS_BINDING, {}, _ADMINS))
