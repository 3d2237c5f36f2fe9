"""The plan for certificates that have already expired, with which no swap could be judged."""

from collections.abc import Iterator, Sequence

from kubehop.checks.health import unfinished_jobs
from kubehop.checks.hosts.certificates import how_to_renew
from kubehop.facts.expiry import expired_vitals, kubelet_has_expired
from kubehop.facts.membership import members_of, quorum_of, serving
from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import (
    APISERVER,
    CONTROLLER_MANAGER,
    ETCD,
    SCHEDULER,
    STATIC_PODS,
    THE_KUBELET,
)
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.planning.steps import Action
from kubehop.model.text import listed
from kubehop.plan.nodes.readers import readers_note, readers_of_renewed
from kubehop.plan.stages import plan_of, stage_of

RENEW, RESTART, AWAIT_API = "renew", "restart", "await-api"
KUBELETS, CONTROLLERS, VERIFY = "renew-kubelets", "restart-controllers", "verify"

CONTROLLER_MANAGER_CONF = "controller-manager.conf"

_KUBELETS = Action(
    KUBELETS,
    "",
    "give each kubelet whose client certificate has expired a new one, and restart it",
    seconds=10,
    restarts=(THE_KUBELET,),
)
_VERIFY = Action(VERIFY, "", "wait until those kubelets reach the API", seconds=10)


def expired_nodes(snapshot: Snapshot) -> list[Node]:
    """List the control-plane nodes to rescue, those that an earlier rescue has begun included."""
    return [
        node
        for node in serving(snapshot.control_planes)
        if expired_vitals(node, snapshot.taken)
        or node.text(layout.RENEWAL) is not None
        or (snapshot.outage and kubelet_has_expired(node, snapshot.taken))
    ]


def plan_rescue(snapshot: Snapshot, waivers: tuple[str, ...]) -> Plan:
    """Plan to renew the nodes with expired certificates, and to restart them in a safe order.

    All get their files first, since etcd's members must accept each other. The controller-managers
    get theirs last: one that sees kubelets stay silent evicts their pods.
    """
    nodes = expired_nodes(snapshot)
    later: dict[str, tuple[str, ...]] = {}
    if _can_serve(snapshot):
        later["later"] = (CONTROLLER_MANAGER_CONF,)
    steps = [Action(RENEW, node.name, "renew its certificates", later, seconds=5) for node in nodes]
    steps += [_restart(RESTART, node, THE_KUBELET, ETCD, APISERVER) for node in nodes]
    notes = [note for node in nodes for note in readers_note(readers_of_renewed(snapshot, node))]
    notes.append("These nodes do not serve now, so no gate and no hook runs for them.")
    if _can_serve(snapshot):
        steps += [Action(AWAIT_API, "", "wait for the API", seconds=20), _KUBELETS]
        steps += [
            _restart(CONTROLLERS, node, THE_KUBELET, CONTROLLER_MANAGER, SCHEDULER)
            for node in nodes
        ]
        steps.append(_VERIFY)
    else:
        notes.append(
            "Too few etcd members are left for the API to return. Afterwards, run `kubehop etcd "
            "recover`, and then this command again."
        )
    if others := [node.name for node in serving(snapshot.control_planes) if node not in nodes]:
        notes.append(f"Nothing has expired on {listed(others)}. A second run renews all nodes.")
    findings = [*unfinished_jobs(snapshot), *check_signers(snapshot, nodes), *_left_out(snapshot)]
    stage = stage_of(snapshot, "rescue", steps, notes)
    return plan_of(snapshot, [stage], findings, waivers)


def kubelets_stage(snapshot: Snapshot) -> Hop:
    """Return the stage for kubelets that have expired under a control plane that works."""
    names = [node.name for node in snapshot.nodes if kubelet_has_expired(node, snapshot.taken)]
    note = f"The kubelet's client certificate has expired on {listed(names)}. No pod restarts."
    return stage_of(snapshot, "expired kubelets", [_KUBELETS, _VERIFY] if names else [], [note])


def check_signers(snapshot: Snapshot, nodes: Sequence[Node]) -> Iterator[Finding]:
    """Block where a certificate that has expired cannot be renewed."""
    for node in nodes:
        assert node.machine
        for name in expired_vitals(node, snapshot.taken):
            if name == signer_of(name) or signer_of(name) not in node.machine.signers:
                message = f"{name} has expired, and kubehop cannot renew it."
                fix = how_to_renew(node.machine, name)
                yield checks.CERTIFICATE_EXPIRED.blocker(node.name, message, fix)
    if any("ca" in n.machine.signers for n in serving(snapshot.control_planes) if n.machine):
        return
    for node in snapshot.nodes:
        if kubelet_has_expired(node, snapshot.taken):
            message = "Its kubelet's certificate has expired, and no node has the CA's key."
            yield checks.EXTERNAL_CA.blocker(
                node.name, message, "Have it signed where that key is."
            )


def _restart(name: str, node: Node, *parts: str) -> Action:
    own = tuple(part for part in parts if part not in STATIC_PODS or node.document(part))
    return Action(name, node.name, f"restart {listed(own)}", seconds=10, restarts=own)


def _can_serve(snapshot: Snapshot) -> bool:
    members = members_of(snapshot)
    return not snapshot.outage or len(serving(snapshot.nodes)) >= quorum_of(members)


def _left_out(snapshot: Snapshot) -> Iterator[Finding]:
    unread = {node.name: node.unreadable for node in snapshot.nodes if node.unreadable}
    for name, reason in (snapshot.unreached | unread).items():
        message = f"Its certificates are not renewed. {reason}"
        yield checks.NODE_UNREADABLE.warning(name, message, "Run this again once it is back.")
