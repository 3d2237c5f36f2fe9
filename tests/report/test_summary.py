"""The last lines of a plan."""

import pytest
from msgspec.structs import replace

from kubehop.model.ledger import Ledger
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Pool, Upkeep
from kubehop.model.planning.steps import Action, Replace, Roll, Swap, Update
from kubehop.model.version import Version
from kubehop.report.run.closing import closing_lines
from kubehop.report.summary import summary_lines
from tests.plan.example import NEW, cluster, planned


@pytest.fixture(scope="module")
def upgrade():
    return planned(cluster())


def summary(plan, **limits):
    return " ".join(" ".join(map(str, summary_lines(plan, Limits(**limits)))).split())


def with_steps(plan, *steps):
    return replace(plan, hops=(replace(plan.hops[0], steps=steps),))


def test_an_upgrade(upgrade):
    assert summary(upgrade) == (
        "Summary Restarts etcd, kube-apiserver, kube-controller-manager, kube-scheduler on cp1, "
        "cp2, cp3 the kubelet on cp1, cp2, cp3, w1, w2 the pods of daemonset/kube-proxy "
        "Drains 5 nodes: cp1, cp2, cp3, w1, w2 "
        "API stays up: one API server stops serving at a time, and the others serve "
        "Time about 9 min, plus any downloads and waits"
    )


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [(("cp2", "w2"), "there is one control-plane node"), (("cp1", "cp2"), "etcd has only two")],
)
def test_the_api_goes_away_without_a_third_control_plane_node(nodes, cause):
    text = summary(planned(cluster(*nodes)))
    assert "API goes away" in text
    assert cause in text


def test_two_api_servers_cover_for_each_other_while_etcd_stays(upgrade):
    plan = with_steps(upgrade, Swap("cp1", NEW, (), restart=("kube-apiserver",)))
    assert "API stays up:" in summary(replace(plan, control_planes=("cp1", "cp2")))
    assert "API goes away once" in summary(replace(plan, control_planes=("cp1",)))
    assert "API stays up only if" in summary(replace(plan, control_planes=()))


def test_a_change_that_disturbs_nothing(upgrade):
    scaled = Update("deployment/coredns", {"spec": {"replicas": 2}}, {"spec": {"replicas": 3}})
    text = summary(with_steps(upgrade, scaled))
    assert "Restarts nothing Drains no node API stays up Time under a minute" in text


@pytest.mark.parametrize("drain", [True, False])
def test_a_kubelet_that_restarts_with_no_drain_may_move_a_pod(upgrade, drain):
    step = Roll("w1", None, drain, Swap("w1", NEW, (), kubelet=NEW), drain)
    assert ("a pod may move" in summary(with_steps(upgrade, step))) == (not drain)


def test_a_command_is_not_said_to_restart_nothing(upgrade):
    step = Roll("w1", None, True, None, True, Upkeep(script="digest"))
    assert "Restarts whatever your command restarts, as root on w1" in summary(
        with_steps(upgrade, step)
    )


def test_nodes_that_only_the_run_finds_are_not_listed_as_a_name(upgrade):
    steps = [Action("trust", node, "", restarts=("the kubelet",)) for node in ("cp1", "")]
    pods = Action("restart-pods", "", "", restarts=("some pods",))
    text = summary(with_steps(upgrade, *steps, pods))
    assert "the kubelet on cp1, and on other nodes where needed some pods wherever needed" in text


def test_the_closing_lines_name_what_was_done_to_hosts():
    ledger = Ledger()
    upkeep = Upkeep(Version(2, 1, 4), "digest", "always")
    ledger.start("w1", Roll("w1", None, True, None, True, upkeep)).finish()
    assert " ".join(map(str, closing_lines(ledger))) == (
        "Drained w1. Moved containerd on w1. Ran the command on w1. Rebooted w1."
    )


def test_several_stages_add_up(upgrade):
    plan = with_steps(upgrade, Roll("w1", None, True, None, True))
    text = summary(replace(plan, hops=plan.hops * 2), drain_estimate=2400)
    assert "Drains 1 node: w1 (2 drains in all)" in text
    assert "about 1 h 20 min" in text


def test_an_external_pool_is_named(upgrade):
    step = Replace(Pool("spot", "pool=spot"), ("w1",), NEW)
    assert "external pools to replace: spot" in summary(with_steps(upgrade, step))


def test_an_empty_plan_has_none(upgrade):
    assert summary(replace(upgrade, hops=(), stages=())) == ""
