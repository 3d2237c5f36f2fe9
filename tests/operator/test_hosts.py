"""Reboots and the runtime that the spec asks for, on a cluster in memory."""

from kubehop.model import layout
from tests.memory import example
from tests.operator.resources import declare, disturbances, play


def boots(cluster):
    return [machine.counts["boot"] for machine in cluster.machines.values()]


def test_each_text_asks_for_one_reboot_and_needs_its_own_approval(tmp_path):
    cluster = example.cluster("cp1", "w1")
    for number, text in enumerate(("2027-01", "2027-02")):
        declare(cluster, hosts={"reboot": text})
        waiting = play(cluster, tmp_path)
        assert (waiting.phase, boots(cluster)) == ("AwaitingApproval", [number] * 2)
        declare(cluster, approve=waiting.plan.digest)
        assert (play(cluster, tmp_path).phase, boots(cluster)) == ("Ready", [number + 1] * 2)

    cluster.machines["w1"].write(layout.UPKEEP, None)  # As on a node that joins later.
    cluster.changes.clear()
    assert (play(cluster, tmp_path).phase, disturbances(cluster)) == ("Ready", [])


def test_both_ride_on_an_upgrade(tmp_path):
    cluster = example.cluster("cp1", "w1")
    hosts = {"reboot": "now", "runtime": "2.1.4"}
    declare(cluster, version="1.32.3", hosts=hosts, approval="automatic")
    assert (play(cluster, tmp_path).phase, boots(cluster)) == ("Ready", [1, 1])
    assert {machine.containerd for machine in cluster.machines.values()} == {"2.1.4"}
    assert sum(change.endswith("start upkeep") for change in cluster.changes) == 2
