"""The pieces of a plan that every goal can use: a plan made of stages, and the backup before it."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubehop.checks.waivers import apply_waivers
from kubehop.facts.endpoints import etcd_access, manifests_of
from kubehop.facts.membership import serving
from kubehop.facts.pace import pace_of
from kubehop.facts.versions import choices_of
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import STATIC_PODS
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.planning.request import Request
from kubehop.model.planning.route import Route
from kubehop.model.planning.steps import Action, Backup, Kubeadm, Step, disturbs_control_plane
from kubehop.model.version import Version
from kubehop.plan.phases import Selection


def stage_of(
    snapshot: Snapshot, name: str, steps: Iterable[Step], notes: Iterable[str] = ()
) -> Hop:
    """Return a stage that leaves the cluster's version as it is."""
    return Hop(_version(snapshot), tuple(steps), (), tuple(dict.fromkeys(notes)), name)


def plan_of(
    snapshot: Snapshot,
    stages: Iterable[Hop] = (),
    findings: Iterable[Finding] = (),
    waivers: tuple[str, ...] = (),
    backup: Backup | None = None,
) -> Plan:
    """Return a plan that changes no version. Stages with no steps are left out."""
    request = Request(_version(snapshot), waivers=waivers)
    return Plan(
        snapshot.uid,
        request,
        Route((), 0, 0, ()),
        stages=(),
        hops=tuple(stage for stage in stages if stage.steps),
        edits=(),
        addons=(),
        skipped=(),
        findings=tuple(apply_waivers(findings, request)),
        backup=backup,
        control_planes=tuple(node.name for node in snapshot.control_planes),
        pace=pace_of(snapshot),
    )


def whole_backup(snapshot: Snapshot) -> Backup:
    """Return the step that saves the nodes' files, and etcd if it can be asked."""
    nodes = serving(snapshot.control_planes)
    if snapshot.outage:
        return Backup(etcd=any(member.id for node in nodes for member in node.etcd), files=True)
    return Backup(etcd=any(etcd_access(manifests_of(node)) for node in nodes), files=True)


def with_backup(snapshot: Snapshot, plan: Plan) -> Plan:
    """Add a backup to a plan that disturbs the control plane, unless a stored skip says not to."""
    if not any(_needs_backup(step) for hop in plan.hops for step in hop.all_steps):
        return plan
    phases = Selection(plan.request, choices_of(snapshot).skips)
    etcd = whole_backup(snapshot).etcd and phases.runs("backup/etcd")
    files = phases.runs("backup/files")
    return replace(plan, backup=Backup(etcd, files)) if etcd or files else plan


def _needs_backup(step: Step | Kubeadm) -> bool:
    restarts = step.restarts if isinstance(step, Action) else ()
    return disturbs_control_plane(step) or not set(restarts).isdisjoint(STATIC_PODS)


def _version(snapshot: Snapshot) -> Version:
    return snapshot.stored_version or snapshot.control_planes[0].kubelet
