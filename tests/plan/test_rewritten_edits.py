"""Nothing that a hop writes counts as a new hand edit afterwards."""

import pytest
from msgspec.structs import replace

from kubehop.diff.compare import compare
from kubehop.model import layout
from kubehop.model.cluster.snapshot import BinaryAnswers
from kubehop.model.layout import SCHEDULER
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Confirm
from kubehop.model.value import from_json, to_json
from kubehop.plan.approval import beyond_saved, unapproved
from kubehop.plan.upgrade.planner import plan_upgrade_with_queries
from tests.diff.recorded import api_object, main
from tests.plan.example import NEW, cluster, node_of, planned, steps, with_manifest
from tests.plan.rehearsal import Rehearsal
from tests.real_kubeadm import render

NODE, PATH = "cp2", layout.path_of(SCHEDULER)
VOLUMES = "  volumes:\n"
CONTAINERS = "  hostNetwork: true\n"
FIELDS = "    name: kube-scheduler\n    resources:\n"
SIDECAR = "  - {name: side, image: 'busybox:1'}\n"
EDITS = {
    "a volume with no type": (VOLUMES, f"{VOLUMES}  - name: x\n    hostPath: {{path: /x}}\n"),
    "keys out of order": (VOLUMES, f"{VOLUMES}  - name: x\n    emptyDir: {{}}\n"),
    "a sidecar with no resources": (CONTAINERS, SIDECAR + CONTAINERS),
    "a quantity": ("cpu: 100m", "cpu: 0.5"),
    "a quantity in other units": ("cpu: 100m", "cpu: 100m\n        memory: 1024Mi"),
    "a zero": ("initialDelaySeconds: 10", "initialDelaySeconds: 0"),
    "an empty value": (FIELDS, f"    env: [{{name: A, value: ''}}]\n{FIELDS}"),
    "a divisor": (
        FIELDS,
        "    env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]\n" + FIELDS,
    ),
    "a duration": ("    - --leader-elect=true\n", "    - --leader-elect-lease-duration=90s\n"),
}


def with_edit(snapshot, old, new):
    text = node_of(snapshot, NODE).text(PATH)
    assert old in text
    return with_manifest(snapshot, NODE, SCHEDULER, text.replace(old, new, 1))


def proved(snapshot, kubeadm):
    """With what that kubeadm writes when it is given the edits as a patch."""
    patches = plan_upgrade_with_queries(snapshot, Request(NEW))[1][NEW].patches[NODE]
    config = snapshot.cluster_configuration | {"kubernetesVersion": f"v{NEW}"}
    files = render(kubeadm, "manifests", config, patches=patches, node=NODE, address="10.77.0.12")
    manifests = {NODE: {SCHEDULER: files[f"{SCHEDULER}.yaml"]}}
    return replace(snapshot, proofs={NEW: BinaryAnswers(manifests)})


def after_the_swap(snapshot, plan):
    rehearsal = Rehearsal(snapshot)
    rehearsal.run(plan)
    return next(moment for name, moment, _ in rehearsal.moments if name == f"swap {NODE}")


def ids(plan):
    return {edit.id for edit in plan.edits if edit.target == SCHEDULER and not edit.dropped}


@pytest.mark.real
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_is_the_same_edit_after_kubeadms_rewrite(binaries, edit):
    snapshot = proved(with_edit(cluster(NODE), *edit), binaries(str(NEW)) / "kubeadm")
    plan = planned(snapshot)
    swapped = after_the_swap(snapshot, plan)
    fresh = planned(swapped)
    assert ids(fresh) == ids(plan) != set()
    assert unapproved(plan, fresh) == []
    assert beyond_saved(from_json(to_json(plan), type(plan)), fresh) == []
    # kubeadm compares what it would write with what it is shown.
    [confirm] = steps(fresh, Confirm)
    shown = confirm.first.stand_ins.get(SCHEDULER) or node_of(swapped, NODE).text(PATH)
    assert shown == snapshot.proofs[NEW].manifests[NODE][SCHEDULER]


@pytest.mark.real
def test_kubeadms_own_bytes_are_written_where_they_spell_the_edits_alike(binaries):
    snapshot = with_edit(cluster(NODE), "cpu: 100m", "cpu: 500m")
    snapshot = proved(snapshot, binaries(str(NEW)) / "kubeadm")
    swapped = after_the_swap(snapshot, planned(snapshot))
    assert node_of(swapped, NODE).text(PATH) == snapshot.proofs[NEW].manifests[NODE][SCHEDULER]


def test_dropping_a_sidecar_makes_no_new_edit_of_the_others():
    snapshot = with_edit(cluster(NODE), CONTAINERS, SIDECAR + CONTAINERS)
    snapshot = with_edit(snapshot, "cpu: 100m", "cpu: 500m")
    drop = tuple(edit.id for edit in planned(snapshot).edits if edit.label == "container side")
    plan = planned(snapshot, drop_edits=drop)
    fresh = planned(after_the_swap(snapshot, plan), drop_edits=drop)
    assert len(ids(fresh)) == 1
    assert unapproved(plan, fresh) == []


def test_what_the_api_server_fills_into_a_patched_addon_is_no_edit():
    patched, served = api_object("deploy-coredns"), api_object("deploy-coredns")
    hook, source = {"port": 8080}, {"resource": "limits.cpu"}
    filled = (hook | {"path": "/", "scheme": "HTTP"}, source | {"divisor": "0"})
    for deployment, (get, field) in ((patched, (hook, source)), (served, filled)):
        main(deployment["spec"]["template"]).update(
            lifecycle={"preStop": {"httpGet": get}},
            env=[{"name": "GOMAXPROCS", "valueFrom": {"resourceFieldRef": field}}],
        )
    assert compare(patched, served) == []
