"""Whether etcd may be cut down to one member, and the plan for that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kubehop.checks.health import described, unfinished_jobs
from kubehop.checks.outage import check_expired
from kubehop.errors import InputError, RefusedError
from kubehop.facts.endpoints import etcd_data_folder
from kubehop.facts.membership import member_on, members_of
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import STATIC_PODS, THE_KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Action
from kubehop.model.text import listed
from kubehop.plan.stages import plan_of, stage_of


class Evidence(NamedTuple):
    """What was asked beyond the snapshot."""

    revisions: Mapping[str, int]
    """By node, that of its member. 0 if it does not answer."""
    answering: Mapping[str, Sequence[str]]
    """By the ID of each member whose machine was not read, what still answers there."""


def survivor_in(snapshot: Snapshot, name: str) -> Node:
    """Return the node of --from, which must have a member of stacked etcd."""
    nodes = {node.name: node for node in snapshot.control_planes}
    if reason := snapshot.unreached.get(name) or (name in nodes and nodes[name].unreadable):
        raise RefusedError(f"{reason}\nName a node that can be reached with --from.")
    if name not in nodes:
        raise InputError(f"--from {name!r} is no control-plane node. Choose from {listed(nodes)}.")
    if not etcd_data_folder(node := nodes[name]) or not all(map(node.document, STATIC_PODS)):
        raise RefusedError(
            f"{name} lacks one of the four manifests, or its etcd is external, which kubehop never "
            "changes. Choose another node, or use `kubehop backup restore`."
        )
    return node


def plan_recovery(
    snapshot: Snapshot, survivor: Node, evidence: Evidence, waivers: tuple[str, ...]
) -> Plan:
    members = members_of(snapshot)
    own = member_on(survivor, members)
    others = [each for each in members if each != own]
    if any(each.serves_reads for node in snapshot.nodes for each in node.etcd):
        if others:
            raise RefusedError(
                "etcd has quorum, so there is nothing to recover. To take out a dead member, run "
                "`kubehop nodes remove NAME`."
            )
        return plan_of(snapshot)
    if not own or own.learner:
        raise RefusedError(
            f"{survivor.name} has no data of a voting member that kubehop can read. Choose another "
            "node, or use `kubehop backup restore --without`."
        )
    dropped = listed(map(described, others)) or "no other member"
    step = Action(
        "recover",
        survivor.name,
        f"copy etcd's data, and make this the only member: drop {dropped}",
        seconds=60,
        restarts=(*STATIC_PODS, THE_KUBELET),
    )
    notes = [
        f"LOST: any write that had reached only the other members, and not {survivor.name}.",
        "A dropped member that comes back is told so by this one, and stops.",
    ]
    findings = [*unfinished_jobs(snapshot), *check_expired(snapshot)]
    findings += _check_others(survivor, others, evidence)
    return plan_of(snapshot, [stage_of(snapshot, "recovery", [step], notes)], findings, waivers)


def _check_others(node: Node, others: Sequence[EtcdPeer], evidence: Evidence) -> Iterator[Finding]:
    for member in others:
        if alive := evidence.answering.get(member.id):
            yield checks.NODE_ALIVE.blocker(
                member.name or described(member),
                f"kubehop cannot log in there, but these still answer: {listed(alive)}.",
                "Mend it, since etcd may then have quorum again. Or power the machine off.",
            )
    own = evidence.revisions[node.name]
    for name, revision in evidence.revisions.items():
        if revision > own:
            has = f"is at {own}" if own else "does not answer"
            message = f"Its etcd is at revision {revision}, and that of {node.name} {has}."
            yield checks.STALE_SURVIVOR.blocker(name, message, f"Pass --from {name}.")
        elif not revision and name != node.name:
            message = "Its machine is up, but its etcd does not answer. Its data may be newer."
            fix = (
                "Start its etcd, which may bring quorum back. `kubehop status` shows why it fails."
            )
            yield checks.STALE_SURVIVOR.blocker(name, message, fix)
