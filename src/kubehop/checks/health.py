"""Checks that the cluster is healthy enough to be changed."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubehop.diff.pods import image_version
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.machine import NO_SPACE, EtcdPeer, Machine
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding

_MEND = "Fix etcd first. If another member stopped now, etcd could lose quorum."
_AWAIT_JOB = "A kubehop job may be restarting it. Look again when that job has ended."
_MEND_JOB = (
    f"Fix the cause, which is in {layout.HOME}/job/report on the node. Then run the same kubehop "
    "command again. It puts the old files back and continues."
)
_ETCD_FIXES = {
    NO_SPACE: "etcd refuses writes. Run `kubehop etcd defrag`.",
    "CORRUPT": (
        "Replace the node that the alarm names, with `kubehop nodes remove` and `kubehop nodes "
        "join`. Then run `etcdctl alarm disarm`."
    ),
    "learner": "Finish its `kubehop nodes join`, or give it up with `kubehop nodes remove`.",
    "expired": "Run `kubehop certs renew`.",
}


def if_gone(name: str) -> str:
    """Advise on a node that does not answer."""
    return f"If its machine is gone for good, run `kubehop nodes remove {name}`."


def require_control_plane(snapshot: Snapshot) -> None:
    """Raise RefusedError unless the manifests and version of each control-plane node are known."""
    reasons = []
    for node in snapshot.control_planes:
        needed = map(layout.path_of, (APISERVER, CONTROLLER_MANAGER, SCHEDULER))
        if not node.machine:
            reasons.append(node.unreadable or f"{node.name} was not read.")
            reasons += [] if node.ready else [if_gone(node.name)]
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


def require_api(snapshot: Snapshot) -> None:
    """Raise RefusedError in an outage. It is for a goal that has found no cause that it mends."""
    if snapshot.outage:
        raise RefusedError(
            f"{snapshot.outage}\nThis command does not mend that. `kubehop status` says which does."
        )


def check_health(snapshot: Snapshot, blocking: bool, spared: bool = False) -> list[Finding]:
    """Report bad health and unfinished jobs, as blockers or only as warnings.

    `spared` is for a plan that touches no control-plane node. It only needs an API that works.
    """
    findings = control_plane_problems(snapshot.control_planes)
    if any(node.machine and node.machine.job for node in snapshot.control_planes):
        findings = [replace(each, fix=_AWAIT_JOB) for each in findings]
    findings += [
        checks.NODE_UNREADABLE.blocker(name, reason, if_gone(name))
        for name, reason in snapshot.unreached.items()
    ]
    for node in snapshot.control_planes:
        if not node.ready:
            fix = f"Fix its kubelet. {if_gone(node.name)}"
            findings.append(
                checks.NODE_NOT_READY.blocker(
                    node.name, "The node is not Ready.", fix, waivable=False
                )
            )
    if spared and snapshot.takes_writes:
        findings = [replace(each, severity="warning") for each in findings]
    findings += unfinished_jobs(snapshot)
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
                "for good, run `kubehop nodes remove` with the member's name, or else its ID.",
            )
        )
    return findings


def described(peer: EtcdPeer) -> str:
    """Name an etcd member, with its ID in the form that etcdctl takes."""
    role = ", a learner" if peer.learner else ""
    return f"{peer.name or 'never started'} ({hex_id(peer)}{role})"


def hex_id(peer: EtcdPeer) -> str:
    return f"{int(peer.id):x}" if re.fullmatch(r"[0-9]{1,20}", peer.id) else "no ID"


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
            _ETCD_FIXES["expired"]
            if "expired" in node.apiserver.problem
            else "Fix it first. Its log is under /var/log/pods on the node.",
        )


def unfinished_jobs(snapshot: Snapshot) -> Iterator[Finding]:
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
