"""The work of the drain checks grows as the cluster does. Calls are counted, not seconds."""

import cProfile
from collections import Counter

from kubehop.checks.workloads.obstacles import drain_obstacles
from kubehop.model.cluster.workloads import (
    Apart,
    Budget,
    NodeCapacity,
    Pod,
    Requirement,
    Rules,
    Term,
    Workloads,
)

HOSTNAME = "kubernetes.io/hostname"


def fleet(size):
    """Three apps a node, in one namespace: one is free to move, one apart, and one on disks."""
    nodes = [f"w{number}" for number in range(size)]
    rooms = [NodeCapacity(node, {HOSTNAME: node}, (), {"cpu": 10_000}) for node in nodes]
    pods, budgets = [], []
    for number in range(3 * size):
        labels = {"team": "all", "app": f"app{number}"}
        selector = {"matchLabels": labels}
        budgets.append(Budget("a", labels["app"], selector, max_unavailable=1, allowed=1))
        for replica in range(3):
            node = nodes[(number // 3 + replica) % size]
            disk = (Term((Requirement(HOSTNAME, "In", (node,)),)),)
            kind = [{}, {"apart": (Apart(HOSTNAME, selector),)}, {"rules": Rules(volumes=(disk,))}]
            fields = {"requests": (("cpu", 100),), **kind[number % 3]}
            pods.append(Pod("a", f"{number}-{replica}", node, labels, "Job", "ready", **fields))
    return Workloads(tuple(pods), tuple(rooms), tuple(budgets)), dict.fromkeys(nodes)


def calls_for(size):
    seen, drained = fleet(size)
    with cProfile.Profile() as profile:
        found = Counter(each.check for each in drain_obstacles(seen, drained))
    assert found == {"LocalVolume": 3 * size}
    # Only the calls that kubehop makes: the coverage tool makes some too.
    ours = [entry for entry in profile.getstats() if "/src/kubehop/" in str(entry.code)]
    calls = (call for entry in ours for call in entry.calls or ())
    return sum(call.callcount for call in calls if "slipcover" not in str(call.code))


def test_four_times_the_cluster_is_four_times_the_work():
    assert 0 < calls_for(600) < 4.2 * calls_for(150)
