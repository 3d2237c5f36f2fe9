import pytest
from msgspec.structs import replace

from kubehop.model.cluster.packages import Offer, Package, Problem, Transaction
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Kubeadm, Swap
from kubehop.model.value import from_json, to_json
from kubehop.plan.approval import unapproved
from kubehop.report.plan import plan_lines
from tests.plan.example import NEW, OLD, blocking, cluster, node_of, planned, steps, with_machine

KUBELET, KUBEADM, KUBECTL = (Package(n, "1.32.3-1.1") for n in ("kubelet", "kubeadm", "kubectl"))
TOOLS, CONNTRACK = Package("cri-tools", "1.32.0-1.1"), Package("conntrack", "1:1.4.8-2")
OFFER = Offer(
    Transaction((KUBELET, KUBEADM, KUBECTL, TOOLS)),
    Transaction((KUBEADM, TOOLS)),
    installed={"kubelet": "1.31.4-1.1"},
    held=("cri-tools", "kubelet"),
    sources=("/etc/apt/sources.list.d/kubernetes.list",),
)


def packaged(name="w2", manager="apt", owned=("kubelet", "kubeadm", "kubectl"), **changes):
    snapshot = cluster("cp2", "w2")
    found = node_of(snapshot, name).machine.binaries
    binaries = {each: replace(binary, version=OLD) for each, binary in found.items()}
    binaries |= {each: replace(binaries[each], package=each, manager=manager) for each in owned}
    offers = {NEW: {name: replace(OFFER, **changes)}}
    return replace(with_machine(snapshot, name, binaries=binaries), offers=offers)


def turn_and_swap(plan, name="w2"):
    [turn] = (step for step in steps(plan, Kubeadm) if step.node == name)
    [swap] = (step for step in steps(plan, Swap) if step.node == name and step.kubelet)
    return turn, swap


def about_packages(plan):
    found = (f for f in plan.findings if f.check.startswith(("Package", "KubeletAhead")))
    return {(each.check, each.severity) for each in found}


@pytest.mark.parametrize("name", ["cp2", "w2"])
def test_kubeadm_comes_at_its_turn_and_the_kubelet_inside_the_swap(name):
    plan = planned(packaged(name))
    turn, swap = turn_and_swap(plan, name)
    assert (turn.packages.installs, turn.packages.kubelet) == ((KUBEADM, TOOLS), "")
    assert swap.packages.installs == (KUBELET, KUBECTL, TOOLS)
    assert (turn.installs, swap.installs, about_packages(plan)) == ((), (), set())
    assert {stage.node: stage.packages for stage in plan.stages if stage.packages} == {
        name: (turn.packages, swap.packages)
    }
    said = " ".join(" ".join(map(str, plan_lines(plan))).split())
    assert "install kubelet 1.32.3-1.1 + kubectl" in said
    assert "kubernetes.list is switched to 1.32" in said
    assert turn_and_swap(from_json(to_json(plan), Plan), name)[1] == swap


@pytest.mark.parametrize("alone", [None, Transaction((KUBEADM, Package("kubelet", "1.32.9-1.1")))])
def test_a_kubeadm_that_would_take_the_kubelet_along_waits_for_the_drain(alone):
    plan = planned(packaged(kubeadm=alone))
    turn, swap = turn_and_swap(plan)
    assert (turn.packages, turn.installs, about_packages(plan)) == (None, (), set())
    assert swap.packages.installs == OFFER.together.installs


def test_a_binary_that_no_package_owns_is_still_replaced():
    snapshot = packaged(owned=["kubelet"], together=Transaction((KUBELET,)), kubeadm=None)
    turn, swap = turn_and_swap(planned(snapshot))
    assert [each.path for each in (*turn.installs, *swap.installs)] == [
        "/usr/bin/kubeadm",
        "/usr/bin/kubectl",
    ]
    assert swap.packages.installs == (KUBELET,)


def test_the_waiver_replaces_the_files_in_place():
    plan = planned(packaged(problem=Problem("repository", "gone")), waivers=("PackagedKubelet",))
    plain = planned(packaged(owned=()), waivers=("PackagedKubelet",))
    assert (plan.stages, plan.hops) == (plain.stages, plain.hops)
    assert about_packages(plan) == {("PackagedKubelet", "waived")}


def test_an_owner_that_kubehop_cannot_drive_blocks():
    assert "PackagedKubelet" in blocking(planned(packaged(manager="")))


def test_a_snapshot_with_no_offer_blocks():
    assert "PackagesUnreadable" in blocking(planned(replace(packaged(), offers={})))


WITH_CONNTRACK = Transaction((*OFFER.together.installs, CONNTRACK))


@pytest.mark.parametrize(
    ("changes", "check", "severity"),
    [
        ({"problem": Problem("repository", "not signed")}, "PackageRepository", "blocker"),
        ({"problem": Problem("missing", "no kubelet")}, "PackageMissing", "blocker"),
        ({"problem": Problem("conflict", "needs cri-tools")}, "PackageConflict", "blocker"),
        ({"together": replace(OFFER.together, removes=("podman",))}, "PackageConflict", "blocker"),
        ({"together": WITH_CONNTRACK, "held": ("conntrack",)}, "PackageHeld", "blocker"),
        ({"together": WITH_CONNTRACK}, "PackageDependencies", "warning"),
        ({"edited": ("/etc/default/kubelet",)}, "PackageFileEdited", "warning"),
        ({"installed": {"kubelet": "1.31.9-1.1"}}, "KubeletAheadOnDisk", "warning"),
    ],
)
def test_what_the_manager_said_becomes_a_finding(changes, check, severity):
    assert about_packages(planned(packaged(**changes))) == {(check, severity)}


def test_a_package_that_the_approved_plan_lacked_is_news():
    news = unapproved(planned(packaged()), planned(packaged(together=WITH_CONNTRACK)))
    assert news == ["  1.32.3: the package conntrack on w2"]
