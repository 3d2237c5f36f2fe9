"""The order in which members are defragmented, and what makes it unsafe."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from kubehop.checks.health import check_health, control_plane_problems, unfinished_jobs
from kubehop.checks.hosts.disks import size_text
from kubehop.errors import RefusedError
from kubehop.model.cluster.environment import Disk
from kubehop.model.cluster.machine import NO_SPACE, EtcdMember
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.planning.steps import Action
from kubehop.model.text import listed
from kubehop.plan.stages import plan_of, stage_of, whole_backup
from kubehop.releases.etcd import safe_to_defragment_from

COMPACT, DISARM = "compact", "disarm"
_MIB = 2**20
_SPARE_BYTES = 128 * _MIB  # etcd allocates a log file of 64 MB ahead of the one in use.
_BYTES_PER_SECOND = 20 * _MIB  # An allowance for slow disks.
_LEAST_SECONDS = 10


def plan_defragmentation(
    snapshot: Snapshot,
    disks: Mapping[str, Disk | None],
    finished: Collection[str],
    waivers: tuple[str, ...],
) -> Plan:
    """Plan a snapshot, and then a stage for each member that is not finished, the leader last."""
    members = [(node, node.etcd[0]) for node in snapshot.control_planes if node.document(ETCD)]
    if not members:
        raise RefusedError(
            "This cluster's etcd is external, and kubehop never changes that. Take a snapshot, and "
            "run `etcdctl defrag` on one member at a time, the leader last."
        )
    left = [(node, member) for node, member in members if _stage_name(node) not in finished]
    left.sort(key=lambda pair: pair[1].leader)
    full = snapshot.etcd_is_full
    findings = _check_full(snapshot) if full else check_health(snapshot, blocking=bool(left))
    for node, member in left:
        if member.serves_reads:  # Any other is a blocker already, and tells no sizes.
            findings += [
                *_check_release(node, member, full),
                *_check_room(node, member, disks[node.name]),
            ]
    stages = [_stage(snapshot, node, member) for node, member in left]
    if full:
        stages = [_make_room(snapshot, stages, left[0][0])]
    elif stages and finished:
        note = f"An earlier run has defragmented {listed(finished)}."
        stages[0] = replace(stages[0], notes=(*stages[0].notes, note))
    return plan_of(snapshot, stages, findings, waivers, whole_backup(snapshot) if left else None)


def _make_room(snapshot: Snapshot, stages: Sequence[Hop], node: Node) -> Hop:
    """Join all into one stage. No checkpoint can be written, so a rerun does all of it again."""
    steps = [
        Action(COMPACT, node.name, "drop etcd's history, on all members", seconds=_LEAST_SECONDS),
        *(step for stage in stages for step in stage.steps),
        Action(DISARM, node.name, f"take back the alarm {NO_SPACE}, on all members"),
    ]
    note = "etcd is full, and takes no writes. After the compaction, every watch starts anew."
    return stage_of(snapshot, "room in etcd", steps, [note])


def _check_full(snapshot: Snapshot) -> list[Finding]:
    """Block only for jobs, and for members that have another problem than their size."""
    sick = [n for n in snapshot.control_planes if not all(each.serves_reads for each in n.etcd)]
    findings = [*control_plane_problems(sick), *unfinished_jobs(snapshot)]
    for name, reason in snapshot.unreached.items():
        fix = "Its member is left out. If it runs, it raises the alarm again."
        findings.append(checks.NODE_UNREADABLE.warning(name, reason, fix))
    return findings


def _stage_name(node: Node) -> str:
    return f"etcd on {node.name}"


def _stage(snapshot: Snapshot, node: Node, member: EtcdMember) -> Hop:
    seconds = _LEAST_SECONDS + member.used // _BYTES_PER_SECOND
    step = Action("defragment", node.name, "defragment etcd", seconds=seconds, disrupts=True)
    note = f"The database takes {size_text(member.size)}, with {size_text(member.used)} in use."
    return stage_of(snapshot, _stage_name(node), [step], [note])


def _check_release(node: Node, member: EtcdMember, full: bool) -> Iterator[Finding]:
    """Judge by the version that the member reports, since an image's tag can say anything."""
    if not member.version:
        message = "It does not report its version, and some releases corrupt their data."
        yield checks.ETCD_DEFRAG_BUG.blocker(_stage_name(node), message, "Check its image.")
    elif fixed := safe_to_defragment_from(member.version):
        fix = (
            f"First upgrade to a release of Kubernetes that brings etcd {fixed} or later. "
            "`kubehop upgrade diff` shows which etcd a release brings."
        )
        if full:  # No upgrade can run.
            fix = "Raise --quota-backend-bytes in its manifest, and run `etcdctl alarm disarm`."
        message = f"etcd {member.version} can corrupt its data while it defragments."
        yield checks.ETCD_DEFRAG_BUG.blocker(_stage_name(node), message, fix)


def _check_room(node: Node, member: EtcdMember, disk: Disk | None) -> Iterator[Finding]:
    """Check for room for the new database, which etcd writes beside the old one."""
    needed = member.used + _SPARE_BYTES
    if not disk:
        message = "The free space for etcd's data is unknown."
        fix = f"Check that it is at least {size_text(needed)}."
        yield checks.DISK_SPACE.blocker(node.name, message, fix)
    elif disk.free < needed:
        yield checks.DISK_SPACE.blocker(
            f"{node.name}:{disk.mount}",
            f"It has {size_text(disk.free)} free, and etcd needs {size_text(needed)} for a new "
            "copy of its database.",
            "Make room.",
        )
