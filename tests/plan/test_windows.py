"""Windows nodes count for skew, and move only where it demands."""

import pytest

from kubehop.errors import RefusedError
from kubehop.facts.pools import WINDOWS
from kubehop.model.planning.request import Pool, Request
from kubehop.model.planning.steps import Replace
from kubehop.model.version import Version
from kubehop.plan.upgrade.hop_targets import route_of
from tests.plan.example import NEW, blocking, cluster, planned, steps, with_node


def with_windows(kubelet):
    labels = {"kubernetes.io/os": "windows"}
    fields = {"labels": labels, "machine": None, "kubelet": Version.parse(kubelet)}
    return with_node(cluster("cp2", "w1", "w2"), "w1", **fields)


@pytest.mark.parametrize("pools", [(), (Pool("all", ""),)])
def test_it_is_held_while_skew_allows(pools):
    plan = planned(with_windows("1.29.4"), pools=pools)
    assert (plan.route.held, plan.route.drains, plan.route.drains_saved) == (("w1",), 1, 0)
    assert not steps(plan, Replace)
    assert "NodeUnreadable" not in blocking(plan)


def test_it_is_awaited_once_where_the_route_needs_it():
    plan = planned(with_windows("1.28.9"))
    assert steps(plan, Replace) == [Replace(WINDOWS, ("w1",), Version.parse("1.31.4"))]
    assert plan.route.held == ("w1",)


def test_a_declared_external_pool_takes_it_to_the_target():
    pool = Pool("theirs", WINDOWS.selector, "external")
    plan = planned(with_windows("1.31.4"), pools=(pool,))
    assert steps(plan, Replace) == [Replace(pool, ("w1",), NEW)]


def test_holding_it_too_far_back_is_refused():
    with pytest.raises(RefusedError, match="Skew forbids holding w1"):
        route_of(with_windows("1.28.9"), Request(NEW, workers="hold"))
