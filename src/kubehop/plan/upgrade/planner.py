"""The plan for an upgrade: from a snapshot and a request, with no further look at the cluster."""

from collections.abc import Sequence

from msgspec.structs import replace

from kubehop.checks.etcd import check_etcd
from kubehop.checks.files import check_files
from kubehop.checks.health import check_health, require_control_plane
from kubehop.checks.hosts.environment import check_hosts
from kubehop.checks.releases import check_releases
from kubehop.checks.settings.rejected import check_rejected
from kubehop.checks.skew import check_skew
from kubehop.checks.waivers import apply_waivers
from kubehop.checks.workloads.drains import check_drains
from kubehop.checks.workloads.usage import check_usage
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning import checks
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
    """The plan, and what to ask the real binaries to make its first hop exact."""
    require_control_plane(snapshot)
    route = route_of(snapshot, request)
    legs = hop_targets(snapshot, request, route)
    builder = PlanBuilder(snapshot, request)
    request = builder.request  # With today's IDs of the edits to drop.
    hops = [hop for leg in legs if (hop := _hop(builder, leg, leg is legs[0])).steps]
    stages = _stages(builder, legs, hops)

    edits = [
        replace(edit, dropped=edit.id in request.drop_edits)
        for edit in list_edits(snapshot, builder.tracked)
    ]
    # An unreadable node keeps its old kubelet in the plan, so skew would only repeat that blocker.
    judge_skew = not any(each.is_from(checks.NODE_UNREADABLE) for each in builder.findings)
    findings = [
        *check_health(snapshot, blocking=bool(hops)),
        *check_unfinished(snapshot, blocking=bool(hops)),
        *check_files(snapshot, hops),
        *check_drains(snapshot, hops),
        *check_releases(snapshot, hops, judge_skew),
        *check_rejected(snapshot, hops),
        *check_usage(snapshot, hops),
        *check_hosts(snapshot, hops),
        *check_etcd(snapshot, hops),
        *snapshot.warnings,
        *(each for each in builder.findings if judge_skew or not each.is_from(checks.SKEW)),
        *unknown_edits(request, edits),
    ]
    if not builder.phases.runs("preflight"):
        message = "The checks are what keeps an upgrade safe, so they cannot be skipped."
        findings.append(
            checks.PHASE_SELECTION.blocker("preflight", message, "Waive a check by name.")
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
        findings=tuple(apply_waivers(findings, request)),
        nodes=tuple(node.name for node in snapshot.nodes),
        patched=tuple(list_patched(snapshot, builder.tracked)),
        cordoned=tuple(node.name for node in snapshot.nodes if node.cordoned),
    )
    return plan, {hop.version: builder.questions[hop.version] for hop in hops}


def _hop(builder: PlanBuilder, leg: HopTarget, first: bool) -> Hop:
    hop, start = HopBuilder(builder, leg.version), builder.versions
    if first:
        record_overrules(hop)
    if leg.control_plane:
        stored = builder.stored
        plan_static_pods(hop)
        merge_last_swap(hop)
        plan_confirm(hop)
        record_addons(hop)
        plan_addons(hop)
        plan_control_plane_kubelets(hop)
        if hop.steps and stored.minor < leg.version.minor - 1:
            hop.block(
                checks.PHASE_SELECTION,
                STORE,
                f"kubeadm {leg.version} cannot follow a stored version of {stored}.",
                "Let each hop finish before the next: do not skip it on a route of several minors.",
            )
    plan_workers(hop, leg.workers)
    note_outage(hop)
    _require_room_for_pods(hop)
    touches_control_plane = any(
        isinstance(step, Swap) and builder.nodes[step.node].control_plane
        for step in unfold(hop.steps)
    )
    backup = Backup(builder.phases.runs("backup/etcd"), builder.phases.runs("backup/files"))
    asked = first and any(name.startswith("backup") for name in builder.phases.named)
    if (touches_control_plane or asked) and (backup.etcd or backup.files):
        hop.steps.insert(0, backup)
    builder.findings += check_skew(start, hop.finish())
    return hop.finish()


def _require_room_for_pods(hop: HopBuilder) -> None:
    builder = hop.builder
    drains = any(isinstance(step, Roll) and step.drain for step in unfold(hop.steps))
    hosts = [
        node for node in builder.snapshot.nodes if not node.control_plane
    ] or builder.snapshot.nodes
    closed = all(node.cordoned or node.name in builder.cordoned for node in hosts)
    if drains and closed and not hop.phases.runs("node/uncordon"):
        hop.block(
            checks.PHASE_SELECTION,
            "node/uncordon",
            "Every node that runs pods would end up cordoned, with nowhere for them to go.",
            "Do not skip it, or roll only some workers with --selector.",
        )


def _stages(builder: PlanBuilder, legs: Sequence[HopTarget], hops: Sequence[Hop]) -> list[Staging]:
    phases, snapshot = builder.phases, builder.snapshot
    if any(name.startswith("stage") for name in phases.named):  # Ahead of a whole upgrade.
        whole = PlanBuilder(snapshot, replace(builder.request, only=()))
        hops = [_hop(whole, leg, first=False) for leg in legs]
    stages = []
    for stage in (stage for hop in hops for stage in stages_for(snapshot, hop)):
        if not phases.runs("stage/binaries"):
            machine = builder.nodes[stage.node].machine
            paths = {layout.staged(stage.version, name) for name in stage.binaries}
            if machine and not paths <= set(machine.staged):
                message = f"The binaries of {stage.version} are not on {stage.node} yet."
                fix = "Do not skip it, or run --only-phases stage first."
                builder.findings.append(
                    checks.PHASE_SELECTION.blocker("stage/binaries", message, fix)
                )
            stage = replace(stage, binaries=(), packages=())
        if not phases.runs("stage/images"):
            stage = replace(stage, images=())
        stages += [stage] if stage.binaries or stage.packages or stage.images else []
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
