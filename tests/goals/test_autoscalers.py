"""Workers that an autoscaler deletes during a run, and the annotations that keep it away."""

from dataclasses import replace

import pytest

from kubehop.errors import KubehopError, PausedError, UnreachableError
from kubehop.steps.workers.autoscalers import KEYS, MARK, allow_scale_down
from tests.goals import commands, kills
from tests.goals.commands import reaching, setting
from tests.goals.end_state import leftovers
from tests.goals.fleet import delete, kubelets, when
from tests.memory import access, example

SCALE_DOWN, DISRUPT = KEYS
MAX_PODS = reaching(setting("kubelet.maxPods=200"))
LEAVING = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}


@pytest.fixture
def cluster():
    return example.cluster("cp1", "w1", "w2", "w3")


def annotations(cluster, name):
    held = cluster.api.objects["nodes"][name]["metadata"]["annotations"]
    return {key: value for key, value in held.items() if key in (*KEYS, MARK)}


@pytest.mark.parametrize(
    ("subject", "message"),
    [("w2", "staging"), ("w1", "is Ready"), ("w2", "restarted kubelet")],
    ids=["while it stages", "before its turn", "after its swap"],
)
def test_a_deleted_worker_is_skipped(cluster, tmp_path, subject, message):
    listener = when(subject, message, lambda: delete(cluster, "w2"))
    ledger = kills.run(commands.UPGRADE, cluster, tmp_path, listener).ledger
    assert kubelets(cluster) == dict.fromkeys(("cp1", "w1", "w3"), "1.32.3")
    assert listener.heard.count("w2: skipped, as its Node has been deleted") == 1
    assert ledger.states["w2"] == "deleted during the run, and skipped"
    assert list(leftovers(cluster)) == []


def test_a_worker_that_is_deleted_while_the_cluster_is_read_blocks_nothing(cluster, tmp_path):
    async def vanish(*_, **__):
        delete(cluster, "w2")
        raise UnreachableError("w2: no route to host.")

    def command(opened, limits):
        async def approve(_):
            opened.transport.hosts[cluster.machines["w2"].address].run = vanish
            return True

        return reaching(commands.UPGRADE.goal, approve)(opened, limits)

    kills.run(command, cluster, tmp_path)
    assert kubelets(cluster) == dict.fromkeys(("cp1", "w1", "w3"), "1.32.3")


def test_another_worker_proves_a_change_of_settings_before_the_control_plane(cluster, tmp_path):
    listener = when("w1", "restarted kubelet", lambda: delete(cluster, "w1"))
    kills.run(MAX_PODS, cluster, tmp_path, listener)
    restarted = [line[:3] for line in listener.heard if line.endswith("restarted kubelet")]
    assert restarted == ["w1:", "w2:", "cp1", "w3:"]


def test_a_trial_is_not_skipped(cluster, tmp_path):
    cluster.on_change = lambda what: "history" in what and delete(cluster, "w1")
    trying = reaching(replace(MAX_PODS.goal, trial_seconds=60))
    with pytest.raises(PausedError, match="w1 was to try the change"):
        kills.run(trying, cluster, tmp_path)
    assert "maxPods: 200" not in cluster.machines["w2"].processes["kubelet"].config


def test_a_deleted_canary_is_replaced(cluster, tmp_path):
    listener = when("cp1", "is Ready", lambda: delete(cluster, "w1"))
    with pytest.raises(PausedError, match="1 more worker"):
        kills.run(commands.UPGRADE, cluster, tmp_path, listener, only_canaries=True)
    assert kubelets(cluster) == {"cp1": "1.32.3", "w2": "1.32.3", "w3": "1.31.4"}


def test_a_worker_that_is_only_unreachable_still_fails_the_run(cluster, tmp_path):
    listener = when("w1", "is Ready", lambda: setattr(cluster.machines["w2"], "reachable", False))
    with pytest.raises(KubehopError, match="w2: no route to host") as caught:
        kills.run(commands.UPGRADE, cluster, tmp_path, listener)
    assert caught.value.exit_code == 5
    assert annotations(cluster, "w2") == {}


@pytest.mark.parametrize("end", ["deleted", "spared", "stuck"])
def test_a_deletion_that_has_begun_is_waited_for(cluster, tmp_path, end):
    def taint(*taints):
        cluster.api.objects["nodes"]["w2"]["spec"]["taints"] = list(taints)

    ends = {"deleted": lambda: delete(cluster, "w2"), "spared": taint, "stuck": lambda: None}
    begin = when("w1", "is Ready", lambda: taint(LEAVING))
    finish = when("w2", "being deleted", ends[end])
    arguments = (commands.UPGRADE, cluster, tmp_path, lambda event: (begin(event), finish(event)))
    if end == "stuck":
        with pytest.raises(PausedError, match="w2 is being deleted, and is still there"):
            kills.run(*arguments, drain_timeout=10)
    else:
        kills.run(*arguments)
    assert finish.acted
    assert kubelets(cluster).get("w2") == {"spared": "1.32.3", "stuck": "1.31.4"}.get(end)
    assert kubelets(cluster)["w3"] == "1.32.3"


def test_the_worker_in_hand_is_annotated_and_the_users_values_stay_after_a_kill(cluster, tmp_path):
    theirs = {"w1": {SCALE_DOWN: "true"}, "w2": {DISRUPT: "false"}, "w3": {}}
    for name, held in theirs.items():
        cluster.api.objects["nodes"][name]["metadata"]["annotations"] |= held
    every = kills.run_and_copy(commands.UPGRADE, cluster, tmp_path)
    assert {name: annotations(cluster, name) for name in theirs} == theirs
    for name in theirs:
        nodes = ((kill, kill.cluster.api.objects["nodes"][name]) for kill in every)
        cordoned = [kill for kill, node in nodes if node["spec"].get("unschedulable")]
        assert {annotations(k.cluster, name)[key] for k in cordoned for key in KEYS} == {"true"}
    # The last kill that leaves the mark: the node needs no further turn.
    kill = [each for each in every if MARK in annotations(each.cluster, "w2")][-1]
    kills.at_once(kill.cluster)
    kills.run(commands.UPGRADE, kill.cluster, kill.backups)
    assert {name: annotations(kill.cluster, name) for name in theirs} == theirs


@pytest.mark.parametrize(
    ("mark", "left", "warnings"),
    [
        (f'{{"format": 1, "before": {{"{DISRUPT}": null, "{SCALE_DOWN}": null}}}}', {DISRUPT}, 0),
        ('{"format": 2, "before": {}}', {*KEYS, MARK}, 1),
        ("[", {*KEYS, MARK}, 1),
    ],
)
def test_a_value_changed_since_and_a_mark_that_cannot_be_read_stay(cluster, mark, left, warnings):
    held = {SCALE_DOWN: "true", DISRUPT: "false", MARK: mark}
    cluster.api.objects["nodes"]["w1"]["metadata"]["annotations"] |= held
    events = []
    access.run(cluster, allow_scale_down, events.append)
    assert annotations(cluster, "w1") == {key: held[key] for key in left}
    assert len(events) == warnings
