"""The plan that renews all certificates, but for those that an earlier run has renewed."""

from collections.abc import Mapping

from kubehop.checks.health import require_control_plane
from kubehop.checks.suite import check_plan
from kubehop.diff.pods import flags
from kubehop.facts.expiry import kubelet_has_expired
from kubehop.facts.versions import require_one_version, stored_version
from kubehop.goals.certs.rescue_plan import check_signers, kubelets_stage
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import APISERVER, STATIC_PODS
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Step, Swap, Workers
from kubehop.plan.certificates import certificates_of
from kubehop.plan.nodes.kubelet_certificate import renew_serving
from kubehop.plan.nodes.readers import readers_note, readers_of_renewed
from kubehop.plan.nodes.static_pods import in_swap_order
from kubehop.plan.settings.unfinished import check_unfinished
from kubehop.plan.stages import plan_of, stage_of


def fingerprints(snapshot: Snapshot) -> dict[str, str]:
    """Return, as `NODE/WHAT`, a short mark of each thing that a renewal replaces or restarts."""
    return {
        f"{node.name}/{what}": mark
        for node in snapshot.nodes
        for what, mark in (_control_plane_marks(node) | _kubelet_marks(node)).items()
    }


def _control_plane_marks(node: Node) -> dict[str, str]:
    """Mark each static pod, and one certificate: a node renews all of them or none."""
    renewable = sorted(each.name for each in certificates_of(node) if each.renewal == "kubehop")
    if not (machine := node.machine) or not node.control_plane or not renewable:
        return {}
    pods = {part: process for part, process in machine.processes.items() if part in STATIC_PODS}
    marks = {part: f"{process.pid}@{process.started}" for part, process in pods.items()}
    return marks | {renewable[0]: machine.certificates[renewable[0]].digest[:12]}


def _kubelet_marks(node: Node) -> dict[str, str]:
    own = node.machine.kubelet_serving if node.machine else None
    return {"kubelet": own.digest[:12]} if own else {}


def _is_renewed(node: Node, marks: Mapping[str, str], baseline: Mapping[str, str]) -> bool:
    """Whether every mark differs from the one that the node had when the renewal began."""
    return bool(marks) and all(
        baseline.get(f"{node.name}/{what}", mark) != mark for what, mark in marks.items()
    )


def plan_renewal(
    snapshot: Snapshot, waivers: tuple[str, ...], baseline: Mapping[str, str] | None = None
) -> Plan:
    """Plan to renew every certificate, except those renewed since the `baseline` was taken."""
    baseline = baseline or {}
    require_control_plane(snapshot)
    require_one_version(snapshot)
    version, steps, findings, notes = stored_version(snapshot), list[Step](), [], []
    for node in in_swap_order(snapshot.control_planes):
        statuses = certificates_of(node)
        renewable = any(each.renewal == "kubehop" for each in statuses)
        if external := [each.name for each in statuses if each.renewal == "external CA"]:
            findings.append(
                checks.EXTERNAL_CA.finding(
                    node.name,
                    f"The key that signs {', '.join(external)} is not on the node.",
                    "Have them signed where that key is.",
                    blocks=not renewable,
                )
            )
        own = tuple(part for part in STATIC_PODS if node.document(part))
        if _is_renewed(node, _control_plane_marks(node), baseline):
            notes.append(f"An earlier run has renewed the control plane on {node.name}.")
        elif renewable:
            readers = readers_of_renewed(snapshot, node)
            steps.append(Swap(node.name, version, (), restart=own, renew=True, readers=readers))
            notes += readers_note(readers)
    kubelets, left_out = _renew_kubelets(snapshot, baseline)
    if kubelets:
        notes.append("Each kubelet that restarts makes a new self-signed serving certificate.")
    stages = [stage_of(snapshot, "renewal", [*steps, *kubelets], notes)]
    findings += [*left_out, *check_unfinished(snapshot, blocking=False)]
    # The first stage cures these, and the plan is checked again after it.
    expired = {node.name for node in snapshot.nodes if kubelet_has_expired(node, snapshot.taken)}
    cured = (checks.NODE_NOT_READY, checks.KUBELET_CERTIFICATE)
    checked = check_plan(snapshot, stages)
    findings += [f for f in checked if not (f.subject in expired and f.is_from(*cured))]
    findings += check_signers(snapshot, ())
    return plan_of(snapshot, [kubelets_stage(snapshot), *stages], findings, waivers)


def _renew_kubelets(
    snapshot: Snapshot, baseline: Mapping[str, str]
) -> tuple[list[Step], list[Finding]]:
    """Return the steps for the kubelets, and a warning for each one that is left out.

    A worker that is down must not hold up the control plane's certificates.
    """
    steps: list[Step] = []
    workers, left_out = [], []
    servers = (flags(node.document(APISERVER) or {}, APISERVER) for node in snapshot.control_planes)
    pinned = any("--kubelet-certificate-authority" in each for each in servers)
    for node in snapshot.nodes:
        if kubelet_has_expired(node, snapshot.taken):
            continue  # An earlier stage renews both of its certificates.
        if not node.control_plane and (node.unreadable or (node.machine and not node.ready)):
            check = checks.NODE_UNREADABLE if node.unreadable else checks.NODE_NOT_READY
            message = f"Its kubelet's certificate is not renewed. {node.unreadable}".strip()
            fix = "Fix the node first, since a later renewal restarts the control plane again."
            left_out.append(check.warning(node.name, message, fix, waivable=False))
        elif _is_renewed(node, _kubelet_marks(node), baseline):
            continue
        elif roll := renew_serving(node):
            if pinned:
                message = "Its kubelet's certificate is not renewed: no API server would trust it."
                fix = "Have it signed by the CA of --kubelet-certificate-authority."
                left_out.append(checks.EXTERNAL_CA.warning(node.name, message, fix))
            elif node.control_plane:
                steps.append(roll)
            else:
                workers.append(roll)
    return [*steps, Workers(tuple(workers))] if workers else steps, left_out
