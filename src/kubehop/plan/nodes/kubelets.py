"""Each node's kubelet: its binary, config and flags, and whether the node is drained for it."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.config.changes.effects import effects
from kubehop.config.settings import Settings
from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.diff.shapes.flags import kubelet_flags, parse_flags, read_flags_file, without_flags
from kubehop.facts.endpoints import cri_socket
from kubehop.facts.pools import pool_of
from kubehop.facts.upkeep import upkeep_left
from kubehop.facts.versions import running
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import ETCD, KUBELET, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.request import Pool, Request, Upkeep
from kubehop.model.planning.steps import Replace, Roll, Swap, Workers, Write
from kubehop.model.version import Version
from kubehop.plan.builder import HopBuilder
from kubehop.plan.edits.find import SOCKET, read_render
from kubehop.plan.nodes.packages import Delivery, deliver_kubelet
from kubehop.plan.nodes.rejections import guard_flags, guard_gates
from kubehop.plan.nodes.static_pods import in_swap_order, with_dependents
from kubehop.plan.phases import KUBEADM_PHASES, STORE
from kubehop.plan.upgrade.confirm import on_worker
from kubehop.releases.catalog import release
from kubehop.skew.policy import reach

_WHOLE_HOP = (*KUBEADM_PHASES, "kubelet-config", "node/drain", "node/kubelet", "node/uncordon")
_SOCKET_FLAG = "--container-runtime-endpoint"
# Every release takes these, so a node that has no others needs no download to find that out.
_LASTING_FLAGS = {
    *("--bootstrap-kubeconfig", "--config", "--hostname-override", "--kubeconfig"),
    *("--node-ip", "--node-labels", "--register-with-taints", _SOCKET_FLAG),
}


def merge_last_swap(hop: HopBuilder) -> None:
    """Upgrade the last control-plane node's kubelet in the same restart as its static pods.

    That is legal, since with this swap every API server runs the new version.
    """
    builder = hop.builder
    # With one swap left, its drain may be what stopped the last run. The API server must not wait.
    if len(swaps := [step for step in hop.steps if isinstance(step, Swap)]) < 2:
        return
    pods = swaps[-1]
    node, versions = builder.nodes[pods.node], hop.state.versions.control_planes
    if (
        # Another node has shown that the new pods work, and keeps CoreDNS's writer in its marker.
        len(versions) < 2
        or any(each.apiserver != hop.version for each in versions)
        or any(each.kubelet.minor != hop.version.minor - 1 for each in versions)
        or not all(map(hop.phases.runs, _WHOLE_HOP))
        # kubeadm must first move the CRI socket out of the old kubelet's flags.
        or (
            release(hop.version).instance_config
            and not hop.state.text(node, layout.INSTANCE_CONFIG)
        )
    ):
        return
    if (roll := _roll(hop, node)) and roll.swap:
        writes = {write.path: write for write in (*pods.writes, *roll.swap.writes)}
        both = replace(
            roll.swap,
            writes=tuple(writes.values()),
            renew=pods.renew,
            keep_etcd=pods.keep_etcd,
            readers=pods.readers,
        )
        hop.steps[hop.steps.index(pods)] = replace(roll, swap=both)


def plan_control_plane_kubelets(hop: HopBuilder) -> None:
    nodes = in_swap_order(hop.builder.snapshot.control_planes)
    # The static pods went in that order, which left etcd's leadership with the first.
    hop.steps += filter(None, (_roll(hop, node) for node in reversed(nodes)))


def plan_workers(hop: HopBuilder, names: Iterable[str]) -> None:
    """Plan the workers' upgrades. External pools come last, since the run may pause for them."""
    builder, rolls = hop.builder, list[Roll]()
    outdated: dict[Pool, list[str]] = {}
    for node in (builder.nodes[name] for name in names):
        pool = pool_of(node, builder.request.pools)
        if not pool or pool.policy == "in-place":
            if roll := _roll(hop, node):
                rolls.append(roll)
        elif hop.state.running[node.name].kubelet < hop.version and hop.phases.runs("node/kubelet"):
            outdated.setdefault(pool, []).append(node.name)
            hop.state.move(node.name, kubelet=hop.version)
    if rolls:
        hop.steps.append(Workers(tuple(rolls)))
    hop.steps += [Replace(pool, tuple(nodes), hop.version) for pool, nodes in outdated.items()]
    if outdated and hop.state.stored != hop.version:
        message = f"No node can join at {hop.version} until that version is stored."
        hop.block(
            checks.PHASE_SELECTION, STORE, message, "Do not skip this phase, or hold the workers."
        )


def write_config(hop: HopBuilder, node: Node) -> list[Write]:
    carried = hop.carry(node.name, KUBELET)
    stock = hop.rendered(node.name, KUBELET).patched
    wanted = dict(carried.wanted)
    if release(hop.version).instance_config and hop.why == "release":
        wanted[SOCKET] = cri_socket(node)
    if not hop.take(node.name, KUBELET, carried._replace(wanted=wanted)):
        return []
    text = stock if wanted == read_render(KUBELET, stock) else yamlio.dump(wanted)
    return [hop.write(node, node.kubelet_config_path, text, 0o644)]


def state_effects(hop: HopBuilder, node: Node) -> tuple[bool, list[Write]]:
    """Return whether the new config needs a drain, and deletions of state that it rejects."""
    key, cluster = (node.name, KUBELET), hop.builder.snapshot.cluster_configuration
    old, new = (
        Settings(cluster, {k: v for k, v in each.items() if k != SOCKET}, None, None)
        for each in (hop.builder.tracked[key].live, hop.state.documents[key])
    )
    known = effects(old, new)
    root = node.kubelet_flag("--root-dir") or "/var/lib/kubelet"
    paths = (f"{root}/{name}" for name in known.state_files)
    return known.drain, [Write(path, None, "absent", None) for path in paths]


def _roll(hop: HopBuilder, node: Node) -> Roll | None:
    builder, runs = hop.builder, hop.phases.runs
    present = hop.state.running[node.name].kubelet
    moves = present < hop.version and runs("node/kubelet")
    if moves and (node.name, KUBELET) not in builder.tracked:
        reason = node.unreadable or f"{node.name} has no {layout.KUBELET_CONFIG}."
        fix = "Fix that, or leave the node out with --selector."
        if reach(present) < (target := builder.request.target.series):
            fix = (
                f"Its kubelet, {present}, is too old for API servers on {target}. Fix the node. "
                f"If it is gone for good, run `kubectl delete node {node.name}`."
            )
        hop.block(checks.NODE_UNREADABLE, node.name, reason, fix)
        return None
    arrives = (moves or present == hop.version) and (node.name, KUBELET) in builder.tracked
    writes = write_config(hop, node) if arrives and runs("kubelet-config") else []
    needs_drain, stale = state_effects(hop, node) if writes else (False, [])
    writes += stale
    new_minor = moves and present.series != hop.version.series
    if moves:
        writes += _drop_flags(hop, node, present)
    due = moves or (arrives and runs("post-upgrade") and _kubeadm_lags(hop, node))
    joins_in = due and not node.control_plane and hop.state.stored == hop.version
    kubeadm = on_worker(hop, node) if joins_in else None
    files, packages = deliver_kubelet(hop, node) if moves else Delivery()
    if moves:
        hop.state.move(node.name, kubelet=hop.version)

    swap = None
    if moves or writes:
        writes += _forget_coredns_writer(hop, node)
        # A kubelet of another minor restarts the static pods. Inside a swap, that is graceful.
        restart = set(STATIC_PODS if node.control_plane and new_minor else ())
        if (node.name, ETCD) not in builder.tracked:
            restart.discard(ETCD)
        restarted = with_dependents(hop, node, restart)
        swap = Swap(
            node.name, hop.version, tuple(writes), files, restarted, hop.version, packages=packages
        )
    is_first = moves and present == running(node).kubelet
    upkeep = upkeep_left(node, _upkeep_of(builder.request)) if is_first else None
    asked = moves and (builder.request.drain_patches or bool(upkeep))
    drain = (new_minor or needs_drain or asked) and runs("node/drain")
    if drain and not node.cordoned:
        hop.state.cordoned.add(node.name)
    uncordon = node.name in hop.state.cordoned and runs("node/uncordon")
    if uncordon:
        hop.state.cordoned.remove(node.name)
    roll = Roll(node.name, kubeadm, drain, swap, uncordon, upkeep)
    return roll if kubeadm or swap or uncordon else None


def _upkeep_of(request: Request) -> Upkeep | None:
    """Tie the upkeep to the exact target, so that each upgrade does it once on a node."""
    if not request.upkeep or request.upkeep.occasion:
        return request.upkeep
    return replace(request.upkeep, occasion=f"upgrade-to-{request.target}")


def _kubeadm_lags(hop: HopBuilder, node: Node) -> bool:
    """Whether the node still needs `kubeadm upgrade node`, as its kubeadm is of an older minor."""
    binary = node.machine.binaries.get("kubeadm") if node.machine else None
    return bool(binary and binary.version and binary.version.series < hop.version.series)


def _forget_coredns_writer(hop: HopBuilder, node: Node) -> list[Write]:
    """Drop from the marker which kubeadm wrote CoreDNS. CoreDNS has been upgraded by now."""
    marker = hop.state.markers.get(node.name)
    if not marker or layout.COREDNS not in marker.writers or not hop.phases.runs("addon/coredns"):
        return []
    writers = {key: writer for key, writer in marker.writers.items() if key != layout.COREDNS}
    return [hop.mark(node, replace(marker, writers=writers))]


def _drop_flags(hop: HopBuilder, node: Node, present: Version) -> list[Write]:
    """Remove the kubelet flags that each passed minor drops, and check the flags that stay."""
    passed = (Version(present.major, m + 1) for m in range(present.minor, hop.version.minor))
    leaving = {flag for series in passed for flag in release(series).dropped_kubelet_flags}
    in_use = kubelet_flags(node)
    reads_config = node.kubelet_flag("--config") == node.kubelet_config_path
    if not (reads_config and hop.state.documents[node.name, KUBELET].get(SOCKET)):
        leaving.discard(_SOCKET_FLAG)

    source = f"{node.name}:{layout.KUBELET_FLAGS}"
    first = node.text(layout.KUBELET_FLAGS)
    in_file = parse_flags(read_flags_file(first, source)["args"]) if first else {}
    old = hop.state.text(node, layout.KUBELET_FLAGS)
    new = old and without_flags(old, leaving)
    staying = parse_flags(read_flags_file(new, source)["args"]) if new else {}
    own = {
        name: values
        for name, values in (in_use | staying).items()
        if name not in _LASTING_FLAGS
        and (name in staying or name not in in_file)
        and not (name == "--pod-infra-container-image" and name in in_file)
    }
    guard_flags(hop, node, "kubelet", own, {})
    flagged = (
        each.partition("=") for text in own.get("--feature-gates", ()) for each in text.split(",")
    )
    gates = with_drop_ins(node, hop.state.documents[node.name, KUBELET]).get("featureGates") or {}
    guard_gates(hop, f"kubelet on {node.name}", gates | {gate: on for gate, _, on in flagged if on})
    if not old or not new or new == old:
        return []
    before, after = (read_flags_file(text, source) for text in (old, new))
    hop.show(node.name, "kubeadm-flags.env", before, after)
    return [hop.write(node, layout.KUBELET_FLAGS, new, 0o644)]
