"""The loop itself: how a run ends, what it refuses, and what it tells its listener."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

import pytest

from kubehop.engine import checkpoint
from kubehop.engine.goal import Goal, Planned
from kubehop.engine.interrupt import Interrupt
from kubehop.errors import KubehopError, RefusedError, UnreachableError
from kubehop.goals.certs.goal import RenewCertificates
from kubehop.model import layout
from kubehop.model.planning.steps import Action
from kubehop.plan.stages import plan_of, stage_of
from tests.goals import commands, kills
from tests.goals.commands import reaching, setting, upgrade_to
from tests.goals.end_state import end_state, leftovers
from tests.memory import example

VERBOSE = setting("scheduler.extraArgs.v=2")


@pytest.fixture
def one():
    return example.cluster("cp1", "w1")


@pytest.fixture
def three():
    return example.cluster("cp1", "cp2", "cp3", "w1")


@pytest.fixture
def run(tmp_path):
    return lambda command, cluster, **options: kills.run(command, cluster, tmp_path, **options)


@pytest.fixture
def fails(run):
    def exit_code_and_message(command, cluster, **options):
        with pytest.raises(KubehopError) as caught:
            run(command, cluster, **options)
        return caught.value.exit_code, str(caught.value)

    return exit_code_and_message


def without_restarts(cluster):
    """The end state without what no rollback takes back: restarts, and the backup's tool."""
    lasting = ("restarted", "/restore/tools/")
    state = end_state(cluster)
    return {key: state[key] for key in state if not any(mark in key for mark in lasting)}


def renewals(cluster):
    return [machine.counts["renew"] for machine in cluster.machines.values()]


def test_an_upgrade_moves_every_process_and_keeps_the_hand_edits(three, run):
    ledger = run(commands.UPGRADE, three).ledger
    for machine in three.machines.values():
        assert {p.version for name, p in machine.processes.items() if name != "etcd"} == {"1.32.3"}
    assert "--oidc-client-id=kubernetes" in three.machines["cp1"].processes[layout.APISERVER].argv
    assert "maxPods: 250" in three.machines["w1"].processes["kubelet"].config
    nodes = three.api.objects["nodes"]
    assert [name for name in nodes if nodes[name]["spec"].get("unschedulable")] == ["cp3"]
    assert {entry.result for entry in ledger.entries} == {"finished"}
    assert len(ledger.backups) == 1


@pytest.mark.parametrize(("error", "code"), [(UnreachableError, 5), (RefusedError, 3)])
def test_a_write_with_no_answer_may_be_a_change(one, fails, monkeypatch, error, code):
    async def write(*_):
        raise error("No luck.")

    monkeypatch.setattr("kubehop.steps.objects.write", write)
    assert fails(commands.SKIP, one)[0] == code


def test_a_goal_that_is_reached_writes_nothing(one, run):
    run(commands.ADOPT, one)
    one.changes.clear()
    assert not run(commands.ADOPT, one).ledger.changed
    assert one.changes == []


def test_a_plan_that_is_not_approved_writes_nothing(one, fails):
    async def no(_):
        return False

    assert fails(reaching(RenewCertificates(), no), one) == (3, "The plan was not approved.")
    assert one.changes == []


def test_a_first_swap_that_rolls_back_exits_with_3(three, fails):
    before = without_restarts(three)
    three.machines["cp2"].rolls_back = True
    code, message = fails(reaching(VERBOSE), three)
    assert code == 3
    assert "cp2 was rolled back" in message
    assert without_restarts(three) == before


def test_a_rollback_that_keeps_renewed_certificates_exits_with_5(one, fails):
    one.machines["cp1"].rolls_back = True
    assert fails(commands.RENEW, one)[0] == 5


def test_a_failure_after_a_change_exits_with_5_and_says_where_each_node_stands(one, run, fails):
    one.machines["w1"].rolls_back = True
    code, message = fails(commands.UPGRADE, one)
    assert code == 5
    assert "cp1: kubelet 1.32.3 is Ready, uncordoned" in message
    assert "w1: rolled back, and healthy; uncordoned" in message
    assert not list(leftovers(one))
    run(commands.UPGRADE, one)
    assert one.machines["w1"].processes["kubelet"].version == "1.32.3"


def test_a_failed_change_of_settings_is_taken_back(three, fails):
    before = without_restarts(three)
    three.machines["cp1"].rolls_back = True  # It leads etcd, so it is the last.
    code, message = fails(reaching(VERBOSE), three)
    assert code == 3
    assert "All that this run had changed was taken back." in message
    assert three.machines["cp2"].counts == {layout.SCHEDULER: 2}
    assert without_restarts(three) == before


def test_an_interrupt_pauses_after_the_step_in_hand_with_4(three, run, fails):
    interrupt = Interrupt()
    three.on_change = lambda change: "start swap" in change and interrupt()
    code, message = fails(reaching(RenewCertificates(), interrupt=interrupt), three)
    assert code == 4
    assert "Run the same command to go on." in message
    assert renewals(three) == [0, 1, 0, 0]
    assert list(leftovers(three)) == ["configmaps/kubehop-checkpoint-certs-renew"]
    run(commands.RENEW, three)
    assert renewals(three) == [1, 1, 1, 0]


def test_a_step_that_would_end_too_late_is_not_started(one, fails):
    code, message = fails(commands.RENEW, one, until=datetime.now(UTC) - timedelta(minutes=1))
    assert code == 4
    assert "--until" in message
    assert renewals(one) == [0, 0]
    assert not list(leftovers(one))


@pytest.mark.parametrize("age", [checkpoint.LIFETIME, timedelta(days=-1)], ids=["old", "future"])
def test_a_checkpoint_of_another_time_does_not_count_for_a_new_renewal(one, run, fails, age):
    one.machines["w1"].rolls_back = True
    fails(commands.RENEW, one)
    [stored] = (each for name, each in one.api.objects["configmaps"].items() if "checkp" in name)
    began = json.loads(stored["data"]["checkpoint.json"])
    began["began"] = (one.clock.now - age).isoformat()
    stored["data"]["checkpoint.json"] = json.dumps(began)
    one.wait(2)
    run(commands.RENEW, one)
    assert renewals(one) == [2, 0]


def test_a_plan_that_grows_under_the_lock_is_refused(one, fails):
    async def edit_meanwhile(_):
        machine, path = one.machines["cp1"], layout.path_of(layout.SCHEDULER)
        machine.write(path, machine.text(path).replace("leader-elect=true", "leader-elect=false"))
        machine.start(layout.SCHEDULER)
        return True

    code, message = fails(reaching(upgrade_to("1.32.3"), edit_meanwhile), one)
    assert code == 3
    assert "Nobody has approved" in message
    assert "kube-scheduler" in message
    changes = [change for change in one.changes if ": stage " not in change]
    assert changes == ["POST leases/kubehop-lock", "DELETE leases/kubehop-lock"]


def test_a_live_run_keeps_another_out(one, fails, tmp_path):
    locked, *_ = kills.run_and_copy(commands.RENEW, one, tmp_path)
    code, message = fails(commands.SKIP, locked.cluster)
    assert code == 3
    assert "Another run holds the cluster" in message
    assert locked.cluster.changes == ["POST leases/kubehop-lock"]


def test_a_run_that_loses_its_lock_starts_no_further_swap(three, fails):
    def take_lock(change):
        if "start swap" in change:
            three.api.get("leases", "kubehop-lock")["spec"]["holderIdentity"] = "somebody else"

    three.on_change = take_lock
    code, message = fails(commands.RENEW, three)
    assert code == 4
    assert "lost its lock" in message
    assert renewals(three) == [0, 1, 0, 0]


@pytest.mark.parametrize("backup", [True, False])
def test_a_backup_comes_before_the_control_plane_restarts(one, run, backup):
    assert len(run(commands.RENEW, one, backup=backup).ledger.backups) == backup
    first = next(change for change in one.changes if change.startswith("cp1"))
    assert ("etcd snapshot" if backup else "start swap") in first


def test_etcd_is_defragmented_after_a_snapshot_and_its_leader_last(three, run):
    example.upgrade_etcd(three)
    run(commands.DEFRAGMENT, three, backup=False)
    assert [change for change in three.changes if change.startswith("cp")] == [
        "cp1: take an etcd snapshot",
        "cp2: defragment etcd",
        "cp3: defragment etcd",
        "cp1: hand over etcd's leadership",
        "cp1: defragment etcd",
    ]


def test_a_blocker_refuses_before_the_lock(three, fails):
    code, message = fails(commands.DEFRAGMENT, three)
    assert code == 3
    assert "[EtcdDefragBug] etcd on cp1, etcd on cp2, etcd on cp3" in message
    assert three.changes == []


def test_events_count_the_steps_up_and_the_time_down(one, run):
    events = []
    run(commands.UPGRADE, one, listener=events.append)
    assert (events[0].phase, events[0].step, events[0].seconds_left) == ("", 0, None)
    counted = [event for event in events if event.step]
    [total] = {event.steps for event in counted}
    assert [step for step, _ in groupby(e.step for e in counted)] == list(range(1, total + 1))
    left = [event.seconds_left for event in counted]
    assert left == sorted(left, reverse=True)
    assert left[0] > left[-1]
    assert [phase for phase, _ in groupby(event.phase for event in events)] == [
        *("", "stage", "backup", "control-plane", "kubeadm", "objects", "kubelet", "workers"),
        "verify",
    ]


@dataclass(frozen=True)
class Stages(Goal):
    """Three stages at one version, whose effect cannot be seen in the cluster."""

    done: list[str]
    fails_at: str = ""

    name = purpose = "stages"
    keeps_checkpoint = True

    async def plan(self, access, snapshot, checkpoint):
        stages = [stage_of(snapshot, name, [Action(name, "cp1", name)]) for name in "abc"]
        return Planned(snapshot, plan_of(snapshot, stages))

    async def perform(self, planned, run, action):
        if action.name == self.fails_at:
            raise RefusedError("It has failed.")
        self.done.append(action.name)
        return "done"


def test_a_new_goal_resumes_at_its_first_unfinished_stage(one, run, fails):
    done = []
    assert fails(reaching(Stages(done, fails_at="b")), one)[0] == 5
    run(reaching(Stages(done)), one)
    assert done == ["a", "b", "c"]
    assert not list(leftovers(one))
