import pytest
from msgspec.structs import replace

from kubehop.errors import InputError, RefusedError
from kubehop.model import layout
from kubehop.model.difference import Difference
from kubehop.plan.history import (
    Revision,
    begin,
    history_of,
    record,
    resumed,
    settings_of,
    since,
    undoing,
    unfinished,
)
from tests.plan.example import cluster, with_object

START = settings_of(cluster())


def revision(number, old=START, new=START, selector=""):
    return Revision(number, "", "", "", selector, old, new, {})


def with_kubelet(settings, **fields):
    return replace(settings, kubelet=settings.kubelet | fields)


@pytest.mark.parametrize(("number", "undone"), [(None, [6]), (6, []), (4, [6, 5]), (3, [6, 5, 4])])
def test_since(number, undone):
    assert [each.number for each in since([revision(n) for n in (4, 5, 6)], number)] == undone


@pytest.mark.parametrize("number", [2, 6])
def test_since_names_the_revisions_that_are_kept(number):
    with pytest.raises(InputError, match="from 3 to 5"):
        since([revision(4), revision(5)], number)


def test_since_refuses_no_history_and_mixed_selectors():
    with pytest.raises(RefusedError, match="nothing to roll back"):
        since([], None)
    with pytest.raises(RefusedError, match="different nodes"):
        since([revision(1), revision(2, selector="pool=gpu")], 0)


def test_undoing_goes_back_through_each_change_and_keeps_a_later_upgrade():
    first = with_kubelet(START, maxPods=200)
    second = replace(with_kubelet(first, maxPods=300), corefile=". {}")
    now = replace(second, cluster=second.cluster | {"kubernetesVersion": "v1.32.3"})
    back = undoing([revision(2, first, second), revision(1, START, first)])(now)
    assert back == replace(START, cluster=now.cluster)


def test_undoing_leaves_addons_that_have_become_foreign():
    new = replace(START, corefile=". {}", kube_proxy=START.kube_proxy | {"mode": "ipvs"})
    now = replace(new, corefile=None, kube_proxy=None)
    assert undoing([revision(1, START, new)])(now) == now


def after(step):
    return with_object(cluster(), layout.HISTORY, step.after)


def test_a_rerun_records_the_values_from_before_the_first_try():
    halfway = replace(START, corefile=". {}")
    whole = revision(1, START, with_kubelet(halfway, maxPods=200))
    snapshot = after(begin(cluster(), whole))
    assert history_of(snapshot) == ()
    assert resumed(snapshot, replace(whole, old=halfway)) == whole
    assert resumed(snapshot, replace(whole, old=whole.new)) == whole
    ended = after(record(snapshot, whole))
    assert (history_of(ended), unfinished(ended)) == ((whole,), None)


@pytest.mark.parametrize(
    "other",
    [
        {"new": with_kubelet(START, maxPods=300)},
        {"title": "apply"},
        {"selector": "pool=gpu"},
        {"replaced": {"cp1": {"/etc/audit.yaml": "absent"}}},
    ],
)
def test_another_change_is_not_taken_for_the_rerun(other):
    begun = revision(1, START, with_kubelet(START, maxPods=200))
    assert resumed(after(begin(cluster(), begun)), replace(begun, **other)) is None


def test_a_rerun_by_selector_remembers_the_nodes_that_were_done():
    raised, other = ((Difference(("maxPods",), "maxPods", None, pods),) for pods in (200, 300))
    begun = replace(revision(1, selector="pool=gpu"), on_nodes={"w1": raised, "w2": raised})
    snapshot = after(begin(cluster(), begun))
    assert resumed(snapshot, replace(begun, on_nodes={"w2": raised})) == begun
    assert resumed(snapshot, replace(begun, on_nodes={"w2": other})) is None
