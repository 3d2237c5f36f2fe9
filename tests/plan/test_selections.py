"""Every selection of phases is refused, or gives a plan that keeps the promises."""

from functools import cache

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubehop.errors import KubehopError
from kubehop.facts.versions import choices_object
from kubehop.model import layout
from kubehop.model.records import Choices
from kubehop.plan.phases import TREE
from tests.plan.example import (
    NEW,
    OLD,
    blocking,
    cluster,
    planned,
    with_field,
    with_machine,
    with_object,
    without,
)
from tests.plan.rehearsal import LEAVES, Rehearsal

NAMES = sorted({*LEAVES, *(leaf.partition("/")[0] for leaf in LEAVES)})


def phases(most):
    return st.lists(st.sampled_from(NAMES), max_size=most, unique=True).map(tuple)


def under(names):
    return {leaf for leaf in LEAVES if leaf in names or leaf.partition("/")[0] in names}


def rehearsal(proxy):
    snapshot = cluster("cp1", "cp3", "w1")
    for node in snapshot.nodes:  # The recording has the new kubeadm installed and staged.
        kubeadm = replace(node.machine.binaries["kubeadm"], version=OLD)
        snapshot = with_machine(snapshot, node.name, staged=(), binaries={"kubeadm": kubeadm})
    if proxy == "absent":
        snapshot = without(snapshot, layout.PROXY)
    elif proxy == "foreign":
        snapshot = with_field(snapshot, layout.PROXY, "spec|selector", {"matchLabels": {"a": "b"}})
    return Rehearsal(snapshot, () if proxy == "managed" else (layout.PROXY, layout.PROXY_CONFIG))


def outcome(run):
    snapshot = run.now
    nodes = {
        node.name: (
            node.kubelet,
            node.cordoned,
            {name: binary.version for name, binary in node.machine.binaries.items()},
            {path: file.text for path, file in node.machine.files.items() if path != layout.MARKER},
        )
        for node in snapshot.nodes
    }
    return nodes, snapshot.objects, run.done


@cache
def in_one_go(proxy):
    run = rehearsal(proxy)
    plan = planned(run.now)
    assert not plan.blockers
    run.run(plan)
    return run


def keeps_the_promises(skip=(), only=(), stored=(), proxy="managed"):
    """False if the selection is refused."""
    run = rehearsal(proxy)
    run.now = with_object(run.now, layout.CHOICES, choices_object(Choices(stored)))
    try:
        plan = planned(run.now, skip=skip, only=only)
    except KubehopError:
        return False
    if plan.blockers:
        return False

    skipped = {each.phase for each in plan.skipped}
    asked = under(skip) | (under(stored) - under(only))
    preconditions = under(["preflight", "stage", "backup", "verify", "bootstrap-token"])
    preconditions |= {"node/drain", "node/uncordon"} if "node/kubelet" in under(only) else set()
    unnamed = set(LEAVES) - under(only) if only else set()
    assert asked | (unnamed - preconditions) <= skipped <= asked | unnamed
    assert "preflight" not in skipped

    again = planned(run.run(plan, skipped), skip=skip, only=only)
    assert not again.blockers
    assert not any(hop.changes_something for hop in again.hops)

    run.now = without(run.now, layout.CHOICES)
    rest = planned(run.now)
    assert not rest.blockers
    run.run(rest)
    assert outcome(run) == outcome(in_one_go(proxy))
    return True


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    phases(3), st.just(()) | phases(3), phases(1), st.sampled_from(["managed", "absent", "foreign"])
)
@example(("control-plane/certs", "node/uncordon"), (), ("addon",), "foreign")
def test_a_selection_is_refused_or_keeps_the_promises(skip, only, stored, proxy):
    keeps_the_promises(skip, only, stored, proxy)


@pytest.mark.parametrize(
    "selection",
    [
        {"only": ("control-plane/etcd",)},
        {"only": ("stage",)},
        {"skip": ("upload-config/kubeadm",)},
        {"skip": ("post-upgrade",), "proxy": "absent"},
    ],
    ids=str,
)
def test_ordinary_selections_are_not_refused(selection):
    assert keeps_the_promises(**selection)


@pytest.mark.parametrize(
    ("selection", "check"),
    [
        ({"skip": ["preflight"]}, "PhaseSelection"),
        ({"skip": ["bootstrap-token"]}, "PhaseSelection"),
        ({"skip": ["stage/binaries"]}, "PhaseSelection"),
        ({"only": ("addon/coredns",)}, "PhaseSelection"),
        ({"only": ("control-plane/certs",)}, "PhaseSelection"),
        ({"only": ("node/kubelet",)}, "Skew"),
        ({"only": ("control-plane/scheduler",)}, "Skew"),
    ],
    ids=str,
)
def test_no_waiver_lets_a_selection_break_a_promise(selection, check):
    assert check in blocking(planned(cluster("cp2"), waivers=(check,), **selection))


def test_the_rehearsal_knows_every_phase_and_ends_on_the_target():
    assert sorted(phase.name for phase in TREE) == NAMES
    end = in_one_go("managed").now
    assert {end.stored_version, *(node.kubelet for node in end.nodes)} == {NEW}
    assert [node.name for node in end.nodes if node.cordoned] == ["cp3"]
