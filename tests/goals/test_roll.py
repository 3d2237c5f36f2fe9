"""Reboots, commands and a new containerd, on the cluster in memory."""

import asyncio
import json

import pytest
from msgspec.structs import replace

from kubehop.engine.converge import preview
from kubehop.errors import PartialError, RefusedError
from kubehop.goals.roll.goal import RollHosts
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Upkeep
from kubehop.model.version import Version
from tests.goals import commands, kills
from tests.goals.fleet import when
from tests.memory import access, example
from tests.memory.scripts.hosts import CONFIG

NODES = ("cp1", "cp2", "cp3", "w1", "w2")


def counted(cluster, what):
    return [machine.counts[what] for machine in cluster.machines.values()]


def cordoned(cluster):
    nodes = cluster.api.objects["nodes"].items()
    return [name for name, node in nodes if node["spec"].get("unschedulable")]


def rolled(cluster):
    return [each.partition(":")[0] for each in cluster.changes if each.endswith("start upkeep")]


def test_a_worker_goes_first_and_each_roll_reboots_each_node_once(tmp_path):
    cluster = example.cluster(*NODES)
    by_hand = cordoned(cluster)
    kills.run(commands.REBOOT, cluster, tmp_path)
    first, *planes, last = rolled(cluster)
    assert (first, sorted(planes), last) == ("w1", ["cp1", "cp2", "cp3"], "w2")
    assert (counted(cluster, "boot"), cordoned(cluster)) == ([1] * 5, by_hand)
    kills.run(commands.REBOOT, cluster, tmp_path)
    assert counted(cluster, "boot") == [2] * 5


def test_only_a_node_that_asks_for_it_is_rebooted_if_needed(tmp_path):
    cluster = example.cluster("cp1", "w1")
    cluster.machines["w1"].write("/run/reboot-required", "")
    command = commands.rolling(script="digest", reboot="if-needed")
    kills.run(command, cluster, tmp_path, script="apt-get -y upgrade")
    assert (counted(cluster, "command"), counted(cluster, "boot")) == ([1, 1], [0, 1])


def test_a_command_that_fails_stops_the_roll_and_leaves_its_node_cordoned(tmp_path):
    cluster = example.cluster("cp1", "w1")
    with pytest.raises(PartialError, match="exited with 7"):
        kills.run(commands.rolling(script="a", reboot="always"), cluster, tmp_path, script="exit 7")
    assert (rolled(cluster), cordoned(cluster)) == (["w1"], ["w1"])
    kills.run(commands.rolling(script="b", reboot="always"), cluster, tmp_path, script="true")
    assert (counted(cluster, "boot"), cordoned(cluster)) == ([1, 1], [])


def test_a_containerd_that_goes_back_stops_the_roll_and_frees_its_node(tmp_path):
    cluster = example.cluster("cp1", "w1")
    cluster.machines["w1"].rolls_back = True
    with pytest.raises(PartialError, match="w1: rolled back"):
        kills.run(commands.RUNTIME, cluster, tmp_path)
    assert (rolled(cluster), cordoned(cluster)) == (["w1"], [])


def test_an_upgrade_drains_each_node_once_for_all_of_it(tmp_path):
    cluster, upkeep = example.cluster("cp1", "w1"), Upkeep(Version(2, 1, 4), reboot="always")
    request = replace(commands.UPGRADE.goal.request, upkeep=upkeep)
    goal = Upgrade(request, {})
    plan = access.run(cluster, lambda each: preview(each, goal, Limits())).plan
    drains = [step.node for step in plan.hops[0].all_steps if getattr(step, "drain", False)]
    kills.run(commands.reaching(goal), cluster, tmp_path)
    assert drains == rolled(cluster) == ["cp1", "w1"]
    for machine in cluster.machines.values():
        assert (machine.containerd, machine.processes["kubelet"].version) == ("2.1.4", "1.32.3")
        assert 'sandbox_image = "registry.k8s.io/pause:3.10"' in machine.text(CONFIG)


def upgrading(**fields):
    return Upgrade(replace(commands.UPGRADE.goal.request, upkeep=Upkeep(**fields)), {})


def test_an_upgrade_marks_its_reboot_with_its_exact_target(tmp_path):
    cluster = example.cluster("cp1", "w1")
    kills.run(commands.reaching(upgrading(reboot="always")), cluster, tmp_path)
    assert "upgrade-to-1.32.3 " in cluster.machines["w1"].text(layout.UPKEEP)


@pytest.mark.parametrize(
    "command", [commands.REBOOT, commands.reaching(upgrading(reboot="always"))]
)
@pytest.mark.parametrize(
    ("subject", "moment", "seconds"),
    [("", "reading the cluster", 120), ("w1", "waiting for an earlier run's job", 1500)],
)
def test_a_rerun_waits_for_the_reboot_of_a_killed_run(tmp_path, command, subject, moment, seconds):
    copies = kills.run_and_copy(command, example.cluster("cp1", "w1"), tmp_path)
    [kill] = (each for each in copies if each.after.endswith("w1: start upkeep"))
    kills.at_once(kill.cluster)
    machine = kill.cluster.machines["w1"]

    def reboot():
        machine.reachable = False
        asyncio.get_running_loop().call_later(seconds, setattr, machine, "reachable", True)

    listener = when(subject, moment, reboot)
    kills.run(command, kill.cluster, kill.backups, listener)
    assert listener.acted
    assert (counted(kill.cluster, "boot"), cordoned(kill.cluster)) == ([1, 1], [])


def test_a_containerd_that_cannot_be_had_stops_an_upgrade_before_any_change(tmp_path):
    cluster = example.cluster("cp1", "cp2", "cp3", "w1")
    with pytest.raises(RefusedError, match="apt offers no"):
        kills.run(commands.reaching(upgrading(runtime=Version(2, 1, 99))), cluster, tmp_path)
    assert not [each for each in cluster.changes if "start swap" in each]


@pytest.mark.parametrize(
    ("version", "advice"), [("1.6.0", "Choose 1.7 or newer"), ("2.4.0", "Go to 2.3 first")]
)
def test_a_step_of_containerd_that_is_not_allowed_gets_one_that_is(tmp_path, version, advice):
    command = commands.rolling(runtime=Version.parse(version))
    with pytest.raises(RefusedError, match=advice):
        kills.run(command, example.cluster("cp1", "w1"), tmp_path)


def test_a_config_of_version_1_blocks_containerd_2(tmp_path):
    cluster = example.cluster("cp1", "w1")
    cluster.machines["w1"].write(CONFIG, '[plugins.cri]\nsandbox_image = "own/pause:1"\n')
    with pytest.raises(RefusedError, match="of version 1"):
        kills.run(commands.RUNTIME, cluster, tmp_path)


@pytest.fixture
def stopped_after_w1(tmp_path):
    cluster = example.cluster("cp1", "w1", "w2")
    cluster.machines["cp1"].rolls_back = True
    with pytest.raises(PartialError):
        kills.run(commands.REBOOT, cluster, tmp_path)
    cluster.machines["cp1"].counts.clear()
    assert counted(cluster, "boot") == [0, 1, 0]
    return cluster


def test_a_roll_goes_on_after_one_of_fewer_nodes_and_a_new_containerd(stopped_after_w1, tmp_path):
    cluster, role = stopped_after_w1, layout.ROLES[0]
    kills.run(commands.reaching(RollHosts(Upkeep(reboot="always"), role)), cluster, tmp_path)
    kills.run(commands.RUNTIME, cluster, tmp_path)
    assert counted(cluster, "boot") == [1, 1, 0]
    kills.run(commands.REBOOT, cluster, tmp_path)
    assert counted(cluster, "boot") == [1, 1, 1]


def test_other_work_is_done_though_a_roll_was_killed_at_its_very_end(stopped_after_w1, tmp_path):
    cluster = stopped_after_w1
    [stored] = (m for name, m in cluster.api.objects["configmaps"].items() if "nodes-roll" in name)
    checkpoint = json.loads(stored["data"]["checkpoint.json"]) | {"finished": ["roll"]}
    stored["data"]["checkpoint.json"] = json.dumps(checkpoint)
    kills.run(commands.rolling(script="digest"), cluster, tmp_path, script="true")
    assert counted(cluster, "command") == [1, 1, 1]
