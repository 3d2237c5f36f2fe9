"""The plan for an upgrade: from a snapshot and a request, with no further look at the cluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubehop.checks.health import require_control_plane
from kubehop.checks.releases import without_skew_objections
from kubehop.checks.skew import check_skew
from kubehop.checks.suite import check_upgrade
from kubehop.checks.waivers import apply_waivers
from kubehop.facts.pace import pace_of
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan, Skipped
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Backup, Roll, Staging, Swap, unfold
from kubehop.model.version import Version
from kubehop.plan.builder import BinaryQueries, HopBuilder, PlanBuilder
from kubehop.plan.edits.find import list_edits, list_patched, unknown_edits
from kubehop.plan.nodes.kubelets import merge_last_swap, plan_control_plane_kubelets, plan_workers
from kubehop.plan.nodes.staging import stages_for
from kubehop.plan.nodes.static_pods import note_outage, plan_static_pods
from kubehop.plan.phases import CERTS, STORE
from kubehop.plan.settings.unfinished import check_unfinished
from kubehop.plan.upgrade.addons import plan_addons, record_addons, record_overrules
from kubehop.plan.upgrade.confirm import plan_confirm
from kubehop.plan.upgrade.hop_targets import HopTarget, hop_targets, route_of


def plan_upgrade(snapshot: Snapshot, request: Request) -> Plan:
    return plan_upgrade_with_queries(snapshot, request)[0]


def plan_upgrade_with_queries(
    snapshot: Snapshot, request: Request
) -> tuple[Plan, dict[Version, BinaryQueries]]:
    """Plan the upgrade, and list what to ask the real binaries to make its first hop exact."""
    require_control_plane(snapshot)
    route = route_of(snapshot, request)
    targets = hop_targets(snapshot, request, route)
    builder = PlanBuilder(snapshot, request)
    request = builder.request  # With today's IDs of the edits to drop.
    hops = [
        hop for target in targets if (hop := _plan_hop(builder, target, target is targets[0])).steps
    ]
    stages = _stages(builder, targets, hops)

    edits = [
        replace(edit, dropped=edit.id in request.drop_edits)
        for edit in list_edits(snapshot, builder.tracked)
    ]
    findings = [
        *check_unfinished(snapshot, blocking=bool(hops)),
        *_check(builder, hops),
        *unknown_edits(request, edits),
    ]
    if not builder.phases.runs("preflight"):
        message = "The preflight checks keep an upgrade safe, so they cannot be skipped."
        findings.append(
            checks.PHASE_SELECTION.blocker(
                "preflight", message, "To accept one check's findings, pass --waive CHECK."
            )
        )
    plan = Plan(
        snapshot.uid,
        request,
        route,
        stages=tuple(stages),
        hops=tuple(hops),
        edits=tuple(edits),
        addons=tuple(builder.addons.values()),
        skipped=tuple(_with_expiry(snapshot, each) for each in builder.phases.skipped),
        findings=tuple(apply_waivers(findings, request, hops)),
        nodes=tuple(node.name for node in snapshot.nodes),
        control_planes=tuple(node.name for node in snapshot.control_planes),
        patched=tuple(list_patched(snapshot, builder.tracked)),
        cordoned=tuple(node.name for node in snapshot.nodes if node.cordoned),
        pace=pace_of(snapshot),
    )
    return plan, {hop.version: builder.queries[hop.version] for hop in hops}


def _check(builder: PlanBuilder, hops: Sequence[Hop]) -> list[Finding]:
    snapshot, from_planning = builder.snapshot, builder.findings
    if any(each.is_from(checks.NODE_UNREADABLE) for each in from_planning):
        # That node keeps its old kubelet in the plan, so skew would only repeat the blocker.
        snapshot = without_skew_objections(snapshot)
        from_planning = [each for each in from_planning if not each.is_from(checks.SKEW)]
    return [*check_upgrade(snapshot, hops), *snapshot.warnings, *from_planning]


def _plan_hop(builder: PlanBuilder, target: HopTarget, first: bool) -> Hop:
    hop, start = HopBuilder(builder, target.version), builder.state.versions
    if first:
        record_overrules(hop)
    if target.control_plane:
        _plan_control_plane(hop)
    plan_workers(hop, target.workers)
    # These look at all the steps above.
    note_outage(hop)
    _require_room_for_pods(hop)
    _prepend_backup(hop, first)
    finished = hop.finish()
    builder.findings += check_skew(start, finished)
    return finished


def _plan_control_plane(hop: HopBuilder) -> None:
    """Plan the control plane's steps. The order of these calls is the order of the upgrade."""
    stored = hop.state.stored
    # The API servers go first, since no other component may be newer than they are.
    plan_static_pods(hop)
    # This rewrites the last of those swaps, so it comes before any other step is added.
    merge_last_swap(hop)
    # kubeadm must find the new manifests in place. It stores the new version.
    plan_confirm(hop)
    # Whether kubeadm-config can hold the addon switches depends on that stored version.
    record_addons(hop)
    plan_addons(hop)
    # kubeadm may first have to move settings out of a kubelet's flags.
    plan_control_plane_kubelets(hop)
    if hop.steps and stored.minor < hop.version.minor - 1:
        hop.block(
            checks.PHASE_SELECTION,
            STORE,
            f"kubeadm {hop.version} cannot follow a stored version of {stored}.",
            "Do not skip this phase in an upgrade across several minor versions.",
        )


def _prepend_backup(hop: HopBuilder, first: bool) -> None:
    touches_control_plane = any(
        isinstance(step, Swap) and hop.builder.nodes[step.node].control_plane
        for step in unfold(hop.steps)
    )
    backup = Backup(hop.phases.runs("backup/etcd"), hop.phases.runs("backup/files"))
    asked = first and any(name.startswith("backup") for name in hop.phases.named)
    if (touches_control_plane or asked) and (backup.etcd or backup.files):
        hop.steps.insert(0, backup)


def _require_room_for_pods(hop: HopBuilder) -> None:
    builder = hop.builder
    drains = any(isinstance(step, Roll) and step.drain for step in unfold(hop.steps))
    hosts = [
        node for node in builder.snapshot.nodes if not node.control_plane
    ] or builder.snapshot.nodes
    closed = all(node.cordoned or node.name in hop.state.cordoned for node in hosts)
    if drains and closed and not hop.phases.runs("node/uncordon"):
        hop.block(
            checks.PHASE_SELECTION,
            "node/uncordon",
            "Every node that runs pods would end up cordoned, with nowhere for them to go.",
            "Do not skip this phase, or upgrade only some workers with --selector.",
        )


def _stages(
    builder: PlanBuilder, targets: Sequence[HopTarget], hops: Sequence[Hop]
) -> list[Staging]:
    phases, snapshot = builder.phases, builder.snapshot
    if any(name.startswith("stage") for name in phases.named):  # Ahead of a whole upgrade.
        whole = PlanBuilder(snapshot, replace(builder.request, only=()))
        hops = [_plan_hop(whole, target, first=False) for target in targets]
    stages = []
    for stage in (stage for hop in hops for stage in stages_for(snapshot, hop)):
        if not phases.runs("stage/binaries"):
            machine = builder.nodes[stage.node].machine
            paths = {layout.staged(stage.version, name) for name in stage.binaries}
            if machine and not paths <= set(machine.staged):
                message = f"The binaries of {stage.version} are not on {stage.node} yet."
                fix = "Do not skip this phase, or run --only-phases stage first."
                builder.findings.append(
                    checks.PHASE_SELECTION.blocker("stage/binaries", message, fix)
                )
            stage = replace(stage, binaries=(), packages=())
        if not phases.runs("stage/images"):
            stage = replace(stage, images=())
        if stage.binaries or stage.packages or stage.images:
            stages.append(stage)
    return stages


def _with_expiry(snapshot: Snapshot, skipped: Skipped) -> Skipped:
    dates = [
        (certificate.expires, name, node.name)
        for node in snapshot.control_planes
        for name, certificate in (node.machine.certificates if node.machine else {}).items()
        if name != "kubelet.conf"
    ]
    if skipped.phase != CERTS or not dates:
        return skipped
    expires, name, node = min(dates)
    return replace(skipped, leaves=f"{skipped.leaves} {name} on {node} expires {expires:%Y-%m-%d}.")
