"""No pod is evicted while nothing would replace it."""

import pytest

from kubehop.errors import PausedError
from kubehop.goals.roll.goal import RollHosts
from kubehop.model.layout import CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.request import Upkeep
from tests.goals import commands, kills
from tests.goals.fleet import when
from tests.memory.secured import build

WORKER = "kubernetes.io/hostname=w1"
DRAIN = commands.reaching(RollHosts(Upkeep(reboot="always"), WORKER))


def without(part, *others):
    """Return a cluster in which cp1 does not run that part, and w1 has both DNS pods."""
    cluster = build.cluster("cp1", *others, "w1")
    del cluster.machines["cp1"].processes[part]
    for name, pod in cluster.api.objects["pods"].items():
        if name.startswith("coredns"):
            probed = [each | {"readinessProbe": {}} for each in pod["spec"]["containers"]]
            pod["spec"] |= {"nodeName": "w1", "containers": probed}
    return cluster


def has_evicted(cluster):
    return any(change.startswith("EVICT") for change in cluster.changes)


@pytest.mark.parametrize("part", [CONTROLLER_MANAGER, SCHEDULER])
def test_a_drain_pauses_before_its_cordon(part, tmp_path):
    cluster = without(part)
    with pytest.raises(PausedError, match=f"No {part} is running"):
        kills.run(DRAIN, cluster, tmp_path, drain_timeout=20)
    assert not has_evicted(cluster)
    assert not cluster.api.get("nodes", "w1")["spec"].get("unschedulable")


def test_no_pod_moves_for_a_kubelets_restart(tmp_path):
    cluster = without(SCHEDULER)
    with pytest.raises(PausedError, match=f"No {SCHEDULER} is running"):
        kills.run(commands.SAME_KEY, cluster, tmp_path, drain_timeout=20)
    assert not has_evicted(cluster)


def test_one_that_comes_back_is_waited_for(tmp_path):
    cluster = without(SCHEDULER)
    listener = when("w1", f"a {SCHEDULER}", lambda: cluster.machines["cp1"].start(SCHEDULER))
    kills.run(DRAIN, cluster, tmp_path, listener)
    assert (listener.acted, has_evicted(cluster)) == (True, True)


def test_one_on_another_node_is_enough(tmp_path):
    cluster = without(SCHEDULER, "cp2", "cp3")
    kills.run(DRAIN, cluster, tmp_path)
    assert has_evicted(cluster)


def test_one_that_runs_elsewhere_is_waived(tmp_path):
    cluster = without(SCHEDULER)
    kills.run(commands.waiving(DRAIN, "NotLoaded"), cluster, tmp_path)
    assert has_evicted(cluster)
