"""Workers that join during an upgrade, such as by an autoscaler with an old image."""

from functools import partial

import pytest
from msgspec.structs import replace

from kubehop.engine import converge
from kubehop.errors import PausedError
from kubehop.goals.upgrade import latecomers
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.model.ledger import Ledger
from kubehop.model.planning.request import Pool
from kubehop.model.planning.steps import Kubeadm
from kubehop.model.version import Version
from kubehop.plan.upgrade import confirm
from tests.goals import commands, kills
from tests.goals.commands import reaching
from tests.goals.end_state import leftovers
from tests.goals.fleet import kubelets, leave, when
from tests.memory import example

NAMED = "w2: not upgraded, as it joined after the plan was approved"


def left_behind():
    return pytest.raises(PausedError, match="All is upgraded but w2,")


@pytest.fixture
def cluster():
    return example.cluster("cp1", "w1", "w2")


@pytest.mark.parametrize(
    ("command", "target"), [(commands.UPGRADE, "1.32.3"), (commands.TWO_HOPS, "1.33.4")]
)
@pytest.mark.parametrize("reachable", [True, False])
def test_it_is_named_and_left_for_the_next_run(cluster, tmp_path, command, target, reachable):
    listener = when("cp1", "is Ready", leave(cluster))
    cluster.machines["w2"].reachable = reachable
    with left_behind():
        kills.run(command, cluster, tmp_path, listener)
    assert kubelets(cluster) == {"cp1": target, "w1": target, "w2": "1.31.4"}
    assert listener.heard.count(NAMED) == 1
    assert list(leftovers(cluster)) == []
    cluster.machines["w2"].reachable = True
    kills.run(command, cluster, tmp_path)
    assert kubelets(cluster)["w2"] == target


def test_one_that_joins_during_the_question_stops_nothing(cluster, tmp_path):
    join = leave(cluster)

    async def approve(_):
        join()
        return True

    with left_behind():
        kills.run(reaching(commands.UPGRADE.goal, approve), cluster, tmp_path)
    assert kubelets(cluster) == {"cp1": "1.32.3", "w1": "1.32.3", "w2": "1.31.4"}


def test_one_that_takes_the_name_of_a_deleted_worker_is_new_too(cluster, tmp_path):
    joins = []
    going = when("cp1", "is Ready", lambda: joins.append(leave(cluster)))
    coming = when("w2", "has been deleted", lambda: joins[0]())
    with left_behind():
        kills.run(commands.UPGRADE, cluster, tmp_path, lambda event: (going(event), coming(event)))
    assert NAMED in coming.heard


def test_one_that_the_request_holds_is_not_named(cluster, tmp_path):
    listener = when("cp1", "is Ready", leave(cluster))
    request = replace(commands.UPGRADE.goal.request, selector="kubernetes.io/hostname=w1")
    kills.run(reaching(Upgrade(request, {})), cluster, tmp_path, listener)
    assert listener.acted
    assert NAMED not in listener.heard


def test_one_that_is_too_old_for_the_target_pauses_the_run(cluster, tmp_path, monkeypatch):
    # The mirror in memory has too few releases to leave a kubelet that far behind.
    monkeypatch.setattr(latecomers, "reach", lambda _: Version.parse("1.32"))
    listener = when("cp1", "is Ready", leave(cluster))
    with pytest.raises(PausedError, match="a drain on w2"):
        kills.run(commands.TWO_HOPS, cluster, tmp_path, listener)
    assert kubelets(cluster)["cp1"] == "1.32.3"


def test_an_external_pool_that_is_yet_to_be_replaced_takes_it_in(cluster, tmp_path):
    listener = when("cp1", "is Ready", leave(cluster))
    request = replace(commands.TWO_HOPS.goal.request, pools=(Pool("cloud", "", "external"),))
    with pytest.raises(PausedError, match="Replace w1, w2 by"):
        kills.run(reaching(Upgrade(request, {})), cluster, tmp_path, listener)
    assert NAMED not in listener.heard


def test_it_counts_when_kubeadm_needs_force_for_old_kubelets(cluster, tmp_path, monkeypatch):
    def objects_to_w2(versions, _):
        return [node.name for node in versions.nodes if node.name == "w2"]

    # Only releases up to 1.28 object, and the mirror in memory has none of them.
    monkeypatch.setattr(confirm, "too_old_for_kubeadm", objects_to_w2)
    listener = when("cp1", "is Ready", leave(cluster))
    ledger = Ledger()
    monkeypatch.setattr(converge, "Run", partial(converge.Run, ledger=ledger))
    with left_behind():
        kills.run(commands.TWO_HOPS, cluster, tmp_path, listener)
    done = ledger.finished
    applies = [s.arguments for s in done if isinstance(s, Kubeadm) and "apply" in s.arguments]
    assert ["--force" in arguments for arguments in applies] == [False, True]
