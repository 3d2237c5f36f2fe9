"""Resuming is planning again: from every state that a kill can leave, the end is the same."""

from functools import cache

import pytest
from msgspec.structs import replace

from kubehop.checks.workloads.usage import api_hops
from kubehop.config.settings import assign, lookup
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import KUBELET, SCHEDULER, STATIC_PODS
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Kubeadm, Roll, Swap
from kubehop.plan.approval import unapproved
from kubehop.plan.settings.history import settings_of
from kubehop.plan.settings.planner import Proposal, plan_settings
from tests.plan.example import (
    NEW,
    OLD,
    cluster,
    node_of,
    planned,
    steps,
    with_file,
    with_machine,
    with_manifest,
    with_node,
    with_stored,
    without,
)
from tests.plan.rehearsal import Rehearsal, version_of

ONE, THREE = ("cp1", "w1"), ("cp1", "cp2", "cp3", "w1")
SIZES = pytest.mark.parametrize("names", [ONE, THREE], ids=["one", "three"])


def untouched(names):
    snapshot = cluster(*names)
    for node in snapshot.nodes:  # The recording has the new kubeadm installed and staged.
        snapshot = with_kubeadm(with_machine(snapshot, node.name, staged=()), node.name, OLD)
    return snapshot


def with_kubeadm(snapshot, name, version):
    kubeadm = replace(node_of(snapshot, name).machine.binaries["kubeadm"], version=version)
    return with_machine(snapshot, name, binaries={"kubeadm": kubeadm})


def outcome(snapshot):
    nodes = {
        node.name: (
            node.kubelet,
            node.cordoned,
            {name: binary.version for name, binary in node.machine.binaries.items()},
            {path: file.text for path, file in node.machine.files.items()},
        )
        for node in snapshot.nodes
    }
    return nodes, snapshot.objects


def finish(snapshot, plan_for=planned, skipped=()):
    plan, run = plan_for(snapshot), Rehearsal(snapshot)
    assert not plan.blockers
    run.run(plan, skipped)
    return plan, run


@cache
def in_one_go(names):
    return finish(untouched(names))


def work_of(swaps):
    """Whether a node's pods and its kubelet move in one swap or in two."""
    pods = [(name, "pods") for name, _, _, renews in swaps if renews]
    kubelets = [(name, "kubelet") for name, _, kubelet, _ in swaps if kubelet]
    assert len(swaps) <= len(pods + kubelets)
    return sorted(pods + kubelets)


def drained(plan):
    return {roll.node for roll in steps(plan, Roll) if roll.drain}


@SIZES
def test_an_upgrade_resumes_from_every_state(names):
    first, whole = in_one_go(names)
    inside = {"the version is stored", "kubeadm cp1", "cordon cp1", "kubeadm w1", "swap w1"}
    assert inside <= {moment for moment, _, _ in whole.moments}
    for moment, snapshot, swaps in whole.moments:
        plan, rest = finish(snapshot)
        assert outcome(rest.now) == outcome(whole.now), moment
        assert work_of([*swaps, *rest.swaps]) == work_of(whole.swaps), moment
        behind = [node for node in snapshot.control_planes if node.apiserver.version == OLD]
        assert api_hops(snapshot, plan.hops) == [NEW] * bool(behind), moment
        if len(behind) == 1:  # No drain can keep the API servers on two versions.
            assert isinstance(plan.hops[0].steps[1], Swap), moment
        assert drained(plan) == {n.name for n in snapshot.nodes if n.kubelet == OLD}, moment
        assert unapproved(first, plan) == [], moment
    assert plan.is_empty


def by_plain_kubeadm(snapshot, name, parts):
    """It leaves no marker, and keeps no hand edit."""
    made = snapshot.renders[NEW].files[name]
    for part in parts:
        snapshot = with_manifest(snapshot, name, part, made[part].plain)
        node = node_of(snapshot, name)
        version = version_of(node.document(part))
        process = replace(node.machine.processes[part], version=version)
        snapshot = with_machine(snapshot, name, processes={part: process})
        if part == layout.APISERVER:
            snapshot = with_node(snapshot, name, apiserver=replace(node.apiserver, version=NEW))
    return with_kubeadm(snapshot, name, NEW)


def beside_kubeadms_work(snapshot):
    """With no marker to name its writer, an old stock Corefile may be kept as a hand edit."""
    nodes, objects = outcome(without(snapshot, layout.COREFILE))
    return nodes | {"cp2": nodes["cp2"][:3]}, objects


@pytest.mark.parametrize(
    ("names", "parts", "stored"),
    [
        (THREE, STATIC_PODS, True),
        (THREE, STATIC_PODS[:2], False),
        (("cp2", "w1"), STATIC_PODS[:1], False),
        (("cp2", "w1"), STATIC_PODS, False),
        (("cp2", "w1"), STATIC_PODS, True),
    ],
    ids=["one node of three", "up to an API server", "etcd", "not stored", "no addons"],
)
def test_what_plain_kubeadm_left_half_done_is_finished(names, parts, stored):
    snapshot = by_plain_kubeadm(untouched(names), "cp2", parts)
    if stored:
        snapshot = with_stored(snapshot, kubernetesVersion=f"v{NEW}")
        config = snapshot.renders[NEW].files["cp2"][KUBELET].plain
        snapshot = with_file(snapshot, "cp2", layout.KUBELET_CONFIG, config)
    plan, rest = finish(snapshot)
    assert beside_kubeadms_work(rest.now) == beside_kubeadms_work(in_one_go(names)[1].now)
    assert {version_of(node_of(rest.now, "cp2").document(p)) for p in STATIC_PODS[1:]} == {NEW}
    assert planned(rest.now).is_empty
    assert {step.node for step in steps(plan, Kubeadm)} >= set(names) - {"cp2"}
    assert drained(plan) == set(names)


SETTINGS = {
    "scheduler.extraArgs.v": (SCHEDULER, f"    - {SCHEDULER}\n", "    - --v=4\n"),
    "kubelet.containerLogMaxFiles": (
        KUBELET,
        "kind: KubeletConfiguration\n",
        "containerLogMaxFiles: 4\n",
    ),
}


def render(settings):
    """The recording has no render of other settings, so their lines are put into its own."""
    recorded = cluster().renders[OLD]
    files = {name: dict(made) for name, made in recorded.files.items()}
    for key, (target, anchor, line) in SETTINGS.items():
        for made in files.values():
            if target in made and lookup(settings, key):
                text = made[target].plain.replace(anchor, anchor + line)
                made[target] = Rendered(text, text)
    return replace(recorded, files=files)


def reconfigured(snapshot):
    old = settings_of(snapshot)
    new = assign(old, [f"{key}=4" for key in SETTINGS])
    proposal = Proposal(old, new, render(new), cluster().renders[OLD], roll_out=False)
    snapshot = replace(snapshot, renders={OLD: render(old)})
    return plan_settings(snapshot, Request(OLD), proposal)[0]


@SIZES
def test_a_reconfigure_resumes_from_every_state(names):
    needless = ("backup/etcd", "backup/files", "stage/images")
    _, whole = finish(untouched(names), reconfigured, needless)
    assert len(whole.swaps) == 2 * len(names) - 1
    for moment, snapshot, swaps in whole.moments[1:]:
        plan, rest = finish(snapshot, reconfigured, needless)
        assert outcome(rest.now) == outcome(whole.now), moment
        assert sorted([*swaps, *rest.swaps], key=str) == sorted(whole.swaps, key=str), moment
    assert plan.is_empty
