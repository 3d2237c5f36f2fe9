"""Checks that the cluster is healthy enough to be changed."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.machine import EtcdPeer, Machine
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding

_MEND = "Fix etcd first. If another member stopped now, etcd could lose quorum."
_MEND_JOB = (
    f"Fix the cause, which is in {layout.HOME}/job/report on the node. Then run the same kubehop "
    "command again. It puts the old files back and continues."
)
_ETCD_FIXES = {
    "NOSPACE": (
        "etcd refuses writes. Compact it, defragment each member, and run `etcdctl alarm disarm`."
    ),
    "CORRUPT": "Replace the member that the alarm names, and then run `etcdctl alarm disarm`.",
    "learner": "Promote it with `etcdctl member promote`, or remove it.",
}


def require_control_plane(snapshot: Snapshot) -> None:
    """Raise RefusedError unless the manifests and version of each control-plane node are known."""
    reasons = []
    for node in snapshot.control_planes:
        needed = map(layout.path_of, (APISERVER, CONTROLLER_MANAGER, SCHEDULER))
        if not node.machine:
            reasons.append(node.unreadable or f"{node.name} was not read.")
        elif missing := [path for path in needed if node.text(path) is None]:
            reasons.append(f"{node.name} has no {missing[0]}. {_way_back(node.machine)}")
        elif node.apiserver and not node.apiserver.version:
            reasons += [f"{each.subject}: {each.message} {each.fix}" for each in _of_node(node)]
    if reasons:
        raise RefusedError("\n".join(reasons))


def _way_back(machine: Machine) -> str:
    if machine.job:
        return "Wait for the kubehop job on that node to end."
    if machine.stuck:
        return f"Its last job could not roll back. {_MEND_JOB}"
    return f"Put it back from a backup, or from {layout.HOME}/job/files if a job left it there."


def check_health(snapshot: Snapshot, blocking: bool) -> list[Finding]:
    """Report bad health and unfinished jobs, as blockers or only as warnings."""
    findings = [*control_plane_problems(snapshot.control_planes), *_busy(snapshot)]
    for node in snapshot.control_planes:
        if not node.ready:
            fix = "Fix its kubelet, or remove the node."
            findings.append(
                checks.NODE_NOT_READY.blocker(
                    node.name, "The node is not Ready.", fix, waivable=False
                )
            )
    findings = [each if blocking else replace(each, severity="warning") for each in findings]
    return [*findings, *_mislabelled_etcd(snapshot)]


def control_plane_problems(nodes: Sequence[Node]) -> list[Finding]:
    """List the problems of etcd and the API servers. With none, one node can safely stop."""
    findings = [finding for node in nodes for finding in _of_node(node)]
    members = [member for node in nodes for member in node.etcd]
    unseen = {each for member in members for each in member.members} - {m.id for m in members}
    stacked = any(node.text(layout.path_of(ETCD)) for node in nodes)
    # A member that nobody asked may be that of a node that could not be read.
    if unseen and stacked and not findings and all(node.etcd for node in nodes):
        named = sorted({described(p) for member in members for p in member.peers if p.id in unseen})
        findings.append(
            checks.ETCD_UNHEALTHY.blocker(
                "etcd",
                f"{len(unseen)} member(s) belong to no control-plane node, so quorum is "
                f"unknown{': ' if named else ''}{', '.join(named)}.",
                "Check with `etcdctl endpoint health --cluster`. If a member's machine is gone "
                "for good, remove the member with `etcdctl member remove`.",
            )
        )
    return findings


def described(peer: EtcdPeer) -> str:
    """Name an etcd member, with its ID in the form that etcdctl takes."""
    ident = f"{int(peer.id):x}" if re.fullmatch(r"[0-9]{1,20}", peer.id) else "no ID"
    return f"{peer.name or 'never started'} ({ident}{', a learner' if peer.learner else ''})"


def _of_node(node: Node) -> Iterator[Finding]:
    for member in node.etcd:
        if member.problem:
            yield checks.ETCD_UNHEALTHY.blocker(
                f"etcd on {node.name}" if len(node.etcd) == 1 else member.endpoint,
                f"This etcd member is not healthy: {member.problem.rstrip('.')}.",
                next((fix for sign, fix in _ETCD_FIXES.items() if sign in member.problem), _MEND),
            )
    if node.apiserver and node.apiserver.problem:
        yield checks.API_SERVER_UNHEALTHY.blocker(
            f"{APISERVER} on {node.name}",
            f"This API server is not ready: {node.apiserver.problem.rstrip('.')}.",
            "Fix it first. Its log is under /var/log/pods on the node.",
        )


def _busy(snapshot: Snapshot) -> Iterator[Finding]:
    for node in snapshot.nodes:
        if node.machine and node.machine.job:
            message = f"A kubehop job is still running on this node: {node.machine.job}."
            yield checks.JOB_RUNNING.blocker(
                node.name, message, "A command that changes the cluster waits for it first."
            )
        elif node.machine and node.machine.stuck:
            message = f"A kubehop job could not roll back its change: {node.machine.stuck}."
            yield checks.JOB_STUCK.blocker(node.name, message, _MEND_JOB)


def _mislabelled_etcd(snapshot: Snapshot) -> Iterator[Finding]:
    for node in snapshot.control_planes:
        tagged = image_version(node.document(ETCD) or {}, ETCD)
        for member in node.etcd:
            if tagged and member.version and member.version != tagged:
                yield checks.ETCD_IMAGE_TAG.warning(
                    f"etcd on {node.name}",
                    f"This etcd member reports {member.version}, but its image tag says {tagged}.",
                    "kubehop plans with the version in the tag. Check the image.",
                    waivable=False,
                )
