"""The steps that take a node out, and what makes that unsafe."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kubehop.checks.health import described, hex_id, unfinished_jobs
from kubehop.checks.workloads.drains import check_drains
from kubehop.facts.endpoints import host_of, identity
from kubehop.facts.membership import member_on, members_of, quorum_of, serving
from kubehop.goals.remove.pointers import check_pointers, other_server
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Action, Roll, Step
from kubehop.model.text import listed
from kubehop.plan.stages import plan_of, stage_of

REPOINT, STOP_API, REMOVE_MEMBER = "repoint", "stop-api-server", "remove-member"
RETIRE, FENCE, DELETE = "retire", "fence", "delete"


@dataclass(frozen=True)
class Leaver:
    """What is left of the node to remove."""

    name: str
    uid: str
    """Its Node's, or its member's ID. A later node of the same name has another."""
    node: Node | None
    member: EtcdPeer | None
    machine: Literal["read", "retired", "foreign", "silent"]
    """kubehop never logs in to a `foreign` one, and could not log in to a `silent` one."""
    signs_of_life: tuple[str, ...] = ()
    """Those of a silent one."""
    published: tuple[str, ...] = ()
    """The servers in cluster-info, which joining nodes use."""
    aliases: frozenset[str] = frozenset()
    """The names in use for the API that lead to this node alone."""

    @property
    def addresses(self) -> set[str]:
        is_served = self.node and self.node.document(APISERVER)
        own = identity(self.node) if self.node and is_served else {self.name}
        known = (each.address or "" for each in (self.node, self.member) if each)
        return own.union(known, self.aliases) - {""}


def plan_removal(snapshot: Snapshot, leaver: Leaver, waivers: tuple[str, ...]) -> Plan:
    """Plan what is left to do. The Node goes last, so that a rerun still finds it."""
    node, name = leaver.node, leaver.name
    steps: list[Step] = []
    if node and node.ready and leaver.machine in ("read", "foreign"):
        steps.append(Roll(name, None, drain=True, swap=None, uncordon=False))
    if any(host_of(url) in leaver.addresses for url in leaver.published):
        server = other_server(snapshot, name, leaver.addresses)
        description = f"point cluster-info at {server}"
        steps += [Action(REPOINT, "", description, {"server": (server,)})] if server else []
    if node and node.document(APISERVER):
        parts = (APISERVER, CONTROLLER_MANAGER, SCHEDULER)
        steps.append(Action(STOP_API, name, f"stop {listed(parts)}", seconds=10))
    if leaver.member:
        description = f"remove the etcd member {described(leaver.member)}"
        steps.append(Action(REMOVE_MEMBER, name, description, seconds=5))
    if leaver.machine == "read":
        description = "stop the kubelet and all pods for good, and set their files aside"
        steps.append(Action(RETIRE, name, description, seconds=15))
    elif node and leaver.machine != "retired":
        steps.append(Action(FENCE, name, "keep its machine from registering again"))
    steps += [Action(DELETE, name, "delete the Node")] if node else []

    stages = [
        stage_of(snapshot, f"removal of {name} ({leaver.uid})", steps, _notes(snapshot, leaver))
    ]
    # A job that is stuck may be the very reason to remove a node.
    findings = [each for each in unfinished_jobs(snapshot) if each.is_from(checks.JOB_RUNNING)]
    findings += [*_check_dead(leaver), *_check_quorum(snapshot, leaver)]
    if leaver.member or (node and node.control_plane):
        lives = leaver.machine == "read"
        findings += _check_unmatched(snapshot, leaver)
        findings += check_pointers(snapshot, name, leaver.addresses, lives)
    return plan_of(snapshot, stages, [*findings, *check_drains(snapshot, stages)], waivers)


def _notes(snapshot: Snapshot, leaver: Leaver) -> Iterator[str]:
    name, node = leaver.name, leaver.node
    if leaver.machine == "silent" and not leaver.signs_of_life:
        yield (
            f"{name} is taken for DEAD: no login works, its kubelet does not report, and none of "
            "its ports answers. Say yes only if you know that the machine is off."
        )
    if leaver.machine == "silent" and node and node.control_plane:
        yield (
            "If it comes back, it cannot register, and etcd turns its member away. Its static pods "
            "do start. Wipe it first if it runs keepalived, or its API server uses another etcd."
        )
    if node and leaver.machine == "read" and not node.ready:
        yield f"{name} is not Ready, so it cannot be drained."
    if node and node.control_plane:
        yield "Its disk holds the cluster's keys. Take it out of your load balancer too."
    if leaver.member and len(members_of(snapshot)) == 3:
        yield "With two members, etcd stops if either does. Add one with `kubehop nodes join`."


def _check_dead(leaver: Leaver) -> Iterator[Finding]:
    if leaver.signs_of_life:
        reason = leaver.node.unreadable if leaver.node else "It has no Node to log in to."
        yield checks.NODE_ALIVE.blocker(
            leaver.name,
            f"{reason}\nBut it is not dead: {listed(leaver.signs_of_life)}.",
            "Mend the login, so that kubehop can drain and stop it. Or power the machine off, and "
            "wait a minute.",
        )


def _check_unmatched(snapshot: Snapshot, leaver: Leaver) -> Iterator[Finding]:
    """Name the members that may be this node's. One that never started has no name to go by."""
    members = members_of(snapshot)
    known = {member_on(node, members) for node in snapshot.control_planes}
    for member in () if leaver.member else (each for each in members if each not in known):
        message = f"The member {described(member)} matches no node, and stays."
        fix = f"If it is that of {leaver.name}, also run `kubehop nodes remove {hex_id(member)}`."
        yield checks.ETCD_UNHEALTHY.warning("etcd", message, fix)


def _check_quorum(snapshot: Snapshot, leaver: Leaver) -> Iterator[Finding]:
    others = [node for node in serving(snapshot.control_planes) if node.name != leaver.name]
    ready = [node for node in others if node.apiserver and not node.apiserver.problem]
    if snapshot.etcd_is_full:
        yield checks.ETCD_UNHEALTHY.blocker("etcd", "etcd is full.", "Run `kubehop etcd defrag`.")
    elif leaver.node and leaver.node.control_plane and not ready:
        message = "No other control-plane node is known to serve the API."
        yield checks.QUORUM_LOST.blocker(leaver.name, message, "First join or mend another one.")
    elif leaver.member:
        left = [each for each in members_of(snapshot) if each != leaver.member]
        healthy = [n for n in others if n.document(ETCD) and not any(m.problem for m in n.etcd)]
        if len(healthy) < quorum_of(left):
            yield checks.QUORUM_LOST.blocker(
                leaver.name,
                f"Of the {len(left)} etcd members that would be left, {len(healthy)} are known to "
                f"be healthy, and quorum needs {quorum_of(left)}.",
                "First mend or remove the unhealthy ones.",
            )
