"""Steps that run side by side, on the cluster in memory."""

import pytest

from kubehop.errors import PartialError
from tests.goals import commands, kills
from tests.goals.end_state import end_state
from tests.memory import example

NODES = ("cp1", "cp2", "cp3", "w1", "w2")


def swaps_at_once(cluster, folder, **limits):
    """Upgrade it, and return each set of nodes that were in a swap together."""
    seen = set()

    def watch(_):
        jobs = ((name, each.job) for name, each in cluster.machines.items() if each.job)
        seen.add(frozenset(n for n, job in jobs if job.pending and "restart" in job.inputs))

    cluster.on_change = watch
    kills.run(commands.UPGRADE, cluster, folder, **limits)
    return {each for each in seen if len(each) > 1}


def test_workers_go_beside_the_control_planes_kubelets_and_end_the_same(tmp_path):
    cluster, serial = example.cluster(*NODES), example.cluster(*NODES)
    for pair in (together := swaps_at_once(cluster, tmp_path / "a")):
        assert sorted(name[0] for name in pair) == ["c", "w"]
    assert together
    assert swaps_at_once(serial, tmp_path / "b", zone_label="kubernetes.io/os") == set()
    assert cluster.clock.elapsed < serial.clock.elapsed - 50
    assert end_state(cluster) == end_state(serial)


def test_a_control_plane_that_runs_ordinary_pods_goes_alone(tmp_path):
    cluster = example.cluster(*NODES[:4])
    for node in cluster.api.objects["nodes"].values():
        node["spec"].pop("taints", None)
    assert swaps_at_once(cluster, tmp_path) == set()


def test_a_node_that_was_drained_ahead_is_freed_when_the_swap_before_it_fails(tmp_path):
    cluster = example.cluster(*NODES[:4])
    cluster.machines["cp3"].rolls_back = True
    with pytest.raises(PartialError, match="cp3 was rolled back"):
        kills.run(commands.UPGRADE, cluster, tmp_path)
    assert "PATCH nodes/cp1" in cluster.changes
    assert "cp1: start swap at 1.32.3" not in cluster.changes
    assert not cluster.api.get("nodes", "cp1")["spec"].get("unschedulable")
