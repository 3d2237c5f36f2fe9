"""The state of a cluster, from a snapshot."""

from collections.abc import Mapping

from msgspec.structs import replace

from kubehop.checks.etcd import quota_of
from kubehop.checks.files import stray_manifests
from kubehop.checks.health import check_health, if_gone
from kubehop.checks.outage import Symptoms, check_expired, diagnose
from kubehop.checks.rotation import check_rotation
from kubehop.facts.ownership import addons_of
from kubehop.facts.versions import choices_of, running
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.route import NodeVersions
from kubehop.model.status import CertificateStatus, EtcdStatus, MirrorPods, NodeStatus, Status
from kubehop.model.version import Version
from kubehop.plan.certificates import certificates_of
from kubehop.plan.settings.unfinished import check_unfinished
from kubehop.plan.upgrade.hop_targets import versions_of
from kubehop.skew.policy import headroom, violations

_TRY_AGAIN = "Run the command that deferred this node again."


def status_of(snapshot: Snapshot) -> Status:
    """Say what runs on each node, how etcd is, and what is wrong."""
    versions = versions_of(snapshot)
    findings = [
        *(
            checks.NODE_UNREADABLE.warning(
                node.name, node.unreadable, "" if node.ready else if_gone(node.name)
            )
            for node in snapshot.nodes
            if node.unreadable
        ),
        *(
            checks.DEFERRED.warning(node.name, node.deferred, _TRY_AGAIN)
            for node in snapshot.nodes
            if node.deferred
        ),
        *(replace(each, severity="warning") for each in check_expired(snapshot)),
        *check_unfinished(snapshot, blocking=False),
        *check_rotation(snapshot, blocking=False),
        *check_health(snapshot, blocking=False),
        *(
            replace(stray, severity="warning")
            for node in snapshot.nodes
            if node.machine
            for stray in stray_manifests(node, node.machine)
        ),
        *snapshot.warnings,
        *(checks.SKEW.warning("versions", each, "") for each in violations(versions)),
    ]
    room = headroom(versions)
    return Status(
        snapshot.server,
        snapshot.stored_version,
        tuple(map(_node_status, snapshot.nodes, versions.nodes)),
        tuple(addons_of(snapshot).values()),
        room.furthest,
        room.limited_by,
        choices_of(snapshot).skips,
        tuple(findings),
        _first_to_expire(snapshot),
        etcd=_etcd_members(snapshot),
    )


def status_in_outage(snapshot: Snapshot, symptoms: Mapping[str, Symptoms]) -> Status:
    """Say what runs on the control-plane nodes, and why the API cannot be read."""
    return Status(
        snapshot.server,
        stored=None,
        nodes=tuple(_node_status(node, running(node)) for node in snapshot.nodes),
        addons=(),
        furthest=None,
        limited_by=(),
        skips=(),
        findings=(*diagnose(snapshot, symptoms), *check_rotation(snapshot, blocking=False)),
        first_to_expire=_first_to_expire(snapshot),
        etcd=_etcd_members(snapshot),
        outage=snapshot.outage,
    )


def with_mirror_pods(status: Status, mirrors: MirrorPods) -> Status:
    """Fill in, for the control-plane nodes that were not read, what their mirror pods say."""

    def version(node: NodeStatus, part: str) -> Version | None:
        return mirrors[node.name, part].version if (node.name, part) in mirrors else None

    def filled(node: NodeStatus) -> NodeStatus:
        return replace(
            node,
            apiserver=node.apiserver or version(node, APISERVER),
            controller_manager=node.controller_manager or version(node, CONTROLLER_MANAGER),
            scheduler=node.scheduler or version(node, SCHEDULER),
            etcd_image=version(node, ETCD),
        )

    unread = {node.name for node in status.nodes if not node.controller_manager}
    unready = (
        checks.API_ALONE.warning(f"{part} on {name}", "Its pod is not Ready.", "Look at its log.")
        for (name, part), pod in mirrors.items()
        if name in unread and not pod.ready
    )
    nodes = tuple(filled(node) if node.name in unread else node for node in status.nodes)
    return replace(status, nodes=nodes, findings=(*status.findings, *unready))


def _node_status(node: Node, runs: NodeVersions) -> NodeStatus:
    return NodeStatus(
        node.name,
        node.control_plane,
        node.ready,
        node.cordoned,
        runs.kubelet,
        runs.apiserver,
        runs.controller_manager,
        runs.scheduler,
        node.etcd,
        bool(node.unreadable),
    )


def _first_to_expire(snapshot: Snapshot) -> CertificateStatus | None:
    certificates = (each for node in snapshot.nodes for each in certificates_of(node))
    return min(certificates, key=lambda each: each.expires, default=None)


def _etcd_members(snapshot: Snapshot) -> tuple[EtcdStatus, ...]:
    """List each member once. An external one is asked from every control-plane node."""
    members: dict[tuple[str, str], EtcdStatus] = {}
    for node in snapshot.nodes:
        host = node.name if node.document(ETCD) else ""
        for member in node.etcd:
            key, answered = (host, member.endpoint), bool(member.id)
            if answered or key not in members:
                members[key] = EtcdStatus(
                    host,
                    member.endpoint,
                    member.size if answered else None,
                    member.used if answered else None,
                    *quota_of(node, member),
                    member.alarms,
                )
    return tuple(members.values())
