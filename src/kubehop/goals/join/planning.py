"""The steps of a join. Each can run twice, so a rerun does them all again."""

from kubehop.checks.health import unfinished_jobs
from kubehop.checks.rotation import check_rotation
from kubehop.goals.join.blueprint import Blueprint, is_manifest
from kubehop.goals.join.checks import check_join, versions_of
from kubehop.goals.join.registration import described
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Action
from kubehop.model.value import Document
from kubehop.plan.stages import plan_of, stage_of

REGISTER, INSTALL, ADD_MEMBER = "register", "install", "add-member"
START, START_OTHERS, FINISH = "start-control-plane", "start-static-pods", "finish"


def plan_join(
    snapshot: Snapshot,
    blueprint: Blueprint,
    node: Document,
    resumed: bool,
    waivers: tuple[str, ...],
) -> Plan:
    """Plan a join. `node` is the Node to create, which exists already if the join is `resumed`."""
    candidate, model, name = blueprint.candidate, blueprint.model, blueprint.candidate.name
    steps = [Action(REGISTER, name, f"create the Node: {described(node)}")]
    # New certificates must not be made under a control plane that runs.
    if not any(layout.path_of(part) in candidate.machine.files for part in STATIC_PODS):
        binaries = ", ".join(
            f"{each} {version}" for each, version in versions_of(blueprint).items()
        )
        files = ", ".join(sorted(path for path in blueprint.files if not is_manifest(path)))
        description = (
            f"install {binaries}, make its certificates, and start the kubelet, with these files "
            f"of {model.name}: {files}"
        )
        steps.append(Action(INSTALL, name, description, seconds=30))
    if model.document(ETCD):
        description = "add its etcd member as a learner, and give it a vote once it has caught up"
        steps.append(Action(ADD_MEMBER, name, description, seconds=30))
    if model.control_plane:
        description = f"start the control plane with the manifests of {model.name}"
        steps.append(Action(START, name, description, seconds=30))
    if blueprint.other_pods:  # One of them may take the API's address, so they come last.
        description = f"start the other static pods: {', '.join(sorted(blueprint.other_pods))}"
        steps.append(Action(START_OTHERS, name, description, seconds=5))
    steps.append(Action(FINISH, name, "wait until it is Ready", seconds=20))

    renames = ", ".join(f"{old} becomes {new}" for old, new in blueprint.adapter.renames.items())
    notes = [f"In the copies, {renames}."]
    if model.control_plane:
        notes.append("Add it to your load balancer, and to each file that lists all nodes.")
    if model.machine and any(each.manager for each in model.machine.binaries.values()):
        notes.append("A binary that the machine lacks comes as a plain file, and not as a package.")
    findings = [*unfinished_jobs(snapshot), *check_join(snapshot, blueprint, resumed)]
    findings += check_rotation(snapshot)
    return plan_of(
        snapshot, [stage_of(snapshot, f"join of {name}", steps, notes)], findings, waivers
    )
