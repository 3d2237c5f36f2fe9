import pytest
from msgspec.structs import replace

from kubehop.errors import InputError, RefusedError
from kubehop.model import layout
from kubehop.plan.settings.history import (
    Revision,
    begin,
    history_of,
    open_changes,
    record,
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


def test_a_rerun_does_not_pile_up_and_an_end_clears_the_record():
    first = revision(1, START, with_kubelet(START, maxPods=200))
    other = revision(1, START, with_kubelet(START, maxPods=300))
    snapshot = after(begin(cluster(), first))
    assert (history_of(snapshot), unfinished(snapshot)) == ((), first)
    rerun = replace(first, at="later", by="another")
    assert open_changes(after(begin(snapshot, rerun))) == (rerun,)
    snapshot = after(begin(snapshot, other))
    assert open_changes(snapshot) == (other, first)
    ended = after(record(snapshot, other))
    assert (history_of(ended), open_changes(ended)) == ((other,), ())


def test_a_change_stays_on_record_while_it_is_taken_back():
    begun, back = revision(1, START, with_kubelet(START, maxPods=200)), revision(1)
    snapshot = after(begin(after(begin(cluster(), begun)), back))
    assert open_changes(snapshot) == (begun,)
    ended = after(record(snapshot, back))
    assert (history_of(ended), open_changes(ended)) == ((), ())
