"""What one round does for a spec, on a cluster in memory."""

import asyncio
import json
import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from kubehop.engine import lock
from kubehop.engine.interrupt import Interrupt
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.operator import offer, resource
from tests.goals import kills
from tests.memory import access, controllers, example
from tests.operator.resources import (
    declare,
    disturbances,
    play,
    round_with,
    stored,
    true_conditions,
)

SETTINGS = {"scheduler.extraArgs.v": "2"}
KILLS_ALL = os.environ.get("KILLS") == "all"


@pytest.fixture
def cluster():
    return example.cluster("cp1", "w1")


def scheduler_flags(cluster):
    return cluster.machines["cp1"].processes[layout.SCHEDULER].argv


def test_a_plan_waits_for_its_digest_and_then_runs(cluster, tmp_path):
    declare(cluster, settings=SETTINGS)
    waiting = play(cluster, tmp_path)
    assert (waiting.phase, true_conditions(waiting)) == ("AwaitingApproval", ["Reconciling"])
    assert waiting.plan.digest in waiting.awaiting.what
    assert "--v" in waiting.plan.diff
    assert "kube-scheduler on cp1" in waiting.plan.summary

    declare(cluster, approve="p0123")
    assert play(cluster, tmp_path).plan.digest == waiting.plan.digest
    assert disturbances(cluster) == []

    declare(cluster, approve=waiting.plan.digest)
    done = play(cluster, tmp_path)
    assert (done.phase, true_conditions(done), done.plan) == ("Ready", ["Ready"], None)
    assert (done.observed_generation, done.version, done.awaiting) == (3, "1.31.4", None)
    assert "--v=2" in scheduler_flags(cluster)
    assert offer.KEY.partition("/")[2] not in cluster.api.objects["configmaps"]
    reasons = {event["reason"] for event in cluster.api.objects["events"].values()}
    assert reasons == {"Planning", "AwaitingApproval", "Running", "Ready"}

    cluster.changes.clear()
    assert play(cluster, tmp_path) == done
    assert cluster.changes == []


def test_an_approval_does_not_cover_a_later_spec(cluster, tmp_path):
    declare(cluster, settings=SETTINGS)
    digest = play(cluster, tmp_path).plan.digest
    declare(cluster, approve=digest, settings={"scheduler.extraArgs.v": "3"})
    status = play(cluster, tmp_path)
    assert (status.phase, disturbances(cluster)) == ("AwaitingApproval", [])
    assert status.plan.digest != digest


def test_an_approval_is_used_up_by_its_run(cluster, tmp_path):
    declare(cluster, settings=SETTINGS)
    declare(cluster, approve=play(cluster, tmp_path).plan.digest)
    assert play(cluster, tmp_path).phase == "Ready"
    approved = stored(cluster)["spec"]
    declare(cluster, settings=None, unset=list(SETTINGS), approval="automatic")
    assert play(cluster, tmp_path).phase == "Ready"
    declare(cluster, **approved, unset=None, approval=None)
    assert play(cluster, tmp_path).phase == "AwaitingApproval"


def test_automatic_approval_does_not_wait_and_unset_takes_it_back(cluster, tmp_path):
    declare(cluster, settings=SETTINGS, approval="automatic")
    assert play(cluster, tmp_path).phase == "Ready"
    assert "--v=2" in scheduler_flags(cluster)
    declare(cluster, settings=None, unset=list(SETTINGS))
    assert play(cluster, tmp_path).phase == "Ready"
    assert "--v=2" not in scheduler_flags(cluster)


@pytest.mark.parametrize(
    ("spec", "phase", "said"),
    [
        ({"paused": True}, "Paused", "spec.paused"),
        ({"version": "1.30.3"}, "Blocked", "downgrade"),
        ({"version": "latest"}, "Blocked", "spec.version"),
        ({"windows": ["always"]}, "Blocked", "spec.windows.0"),
        ({"settings": {"kubelet.maxPodz": 5}}, "Blocked", "maxPods"),
        ({"unset": list(SETTINGS)}, "Blocked", "both name"),
        ({"pools": [{"name": "a", "selector": "", "replace": "id"}]}, "Blocked", "replace"),
    ],
)
def test_a_spec_that_cannot_run_changes_nothing(cluster, tmp_path, spec, phase, said):
    declare(cluster, **{"settings": SETTINGS, "approval": "automatic"} | spec)
    status = play(cluster, tmp_path)
    assert (status.phase, disturbances(cluster)) == (phase, [])
    assert said in status.awaiting.what
    assert true_conditions(status) == (["Stalled"] if phase == "Blocked" else [])


def test_a_blocker_stalls_until_it_is_gone(cluster, tmp_path):
    cluster.machines["w1"].reachable = False
    declare(cluster, version="1.32.3", approval="automatic")
    status = play(cluster, tmp_path)
    assert (status.phase, disturbances(cluster)) == ("Blocked", [])
    first = status.plan.findings[0]
    assert (first.check, first.severity, first.subject) == ("NodeUnreadable", "blocker", "w1")
    cluster.machines["w1"].reachable = True
    assert (play(cluster, tmp_path).version, stored(cluster)["status"]["phase"]) == (
        "1.32.3",
        "Ready",
    )


def test_a_closed_window_is_waited_for(cluster, tmp_path):
    day = datetime.now(UTC) + timedelta(days=3)
    declare(cluster, settings=SETTINGS, approval="automatic", windows=[f"{day:%a} 01:00-02:00 UTC"])
    status = play(cluster, tmp_path)
    assert (status.phase, disturbances(cluster)) == ("Waiting", [])
    assert status.awaiting.until == day.replace(hour=1, minute=0, second=0, microsecond=0)


def test_it_waits_for_a_run_of_the_command_line(cluster, tmp_path):
    access.run(cluster, lambda opened: lock.Lock(opened.api, "upgrade").acquire())
    declare(cluster, settings=SETTINGS, approval="automatic")
    status = play(cluster, tmp_path)
    assert status.phase == "Waiting"
    assert "Another run holds the cluster" in status.awaiting.what


def test_a_failed_change_is_not_tried_again_until_the_spec_changes(cluster, tmp_path, monkeypatch):
    async def rolled_back(*_):
        raise RefusedError("cp1 was rolled back.")

    declare(cluster, settings=SETTINGS, approval="automatic")
    with monkeypatch.context() as patched:
        patched.setattr("kubehop.engine.runner.swap", rolled_back)
        failed = play(cluster, tmp_path)
    assert (failed.phase, true_conditions(failed)) == ("Failed", ["Stalled"])
    assert "cp1 was rolled back" in failed.awaiting.what
    cluster.changes.clear()
    assert (play(cluster, tmp_path), cluster.changes) == (failed, [])
    declare(cluster, paused=False)
    assert play(cluster, tmp_path).phase == "Ready"


def test_a_new_spec_pauses_the_run_in_hand(cluster, tmp_path):
    declare(cluster, version="1.32.3", approval="automatic")
    progress = set()

    def pause_at_the_first_swap(event):
        progress.add(stored(cluster)["status"].get("progress"))
        if event.phase == "control-plane":
            declare(cluster, paused=True)

    assert play(cluster, tmp_path, pause_at_the_first_swap).phase == "Running"
    assert any(each and each.endswith(" control-plane") for each in progress)
    assert str(cluster.machines["w1"].processes["kubelet"].version) == "1.31.4"
    assert play(cluster, tmp_path).phase == "Paused"
    assert lock.NAME not in cluster.api.objects["leases"]


def test_a_signal_gives_up_the_lock_and_the_next_round_finishes(cluster, tmp_path):
    declare(cluster, settings=SETTINGS, approval="automatic")
    signalled = Interrupt()
    cluster.on_change = lambda change: "swap" in change and signalled()
    with pytest.raises(asyncio.CancelledError):  # The swap takes longer than a pod's grace allows.
        access.run(cluster, round_with(tmp_path, signalled))
    assert stored(cluster)["status"]["phase"] == "Running"
    assert lock.NAME not in cluster.api.objects["leases"]
    assert play(cluster, tmp_path).phase == "Ready"


@pytest.mark.parametrize("moment", ["kubeadmclusters", "POST leases"])
def test_a_signal_ends_a_round_that_has_not_begun_to_run(cluster, tmp_path, moment):
    declare(cluster, settings=SETTINGS, approval="automatic")
    signalled = Interrupt()
    cluster.on_change = lambda change: moment in change and signalled()
    with pytest.raises(asyncio.CancelledError):
        access.run(cluster, round_with(tmp_path, signalled))
    assert "--v=2" not in scheduler_flags(cluster)
    assert lock.NAME not in cluster.api.objects["leases"]


def test_one_approval_outlasts_a_kill_anywhere(cluster, tmp_path):
    declare(cluster, version="1.32.3", settings=SETTINGS)
    declare(cluster, approve=play(cluster, tmp_path / "first").plan.digest)
    command = lambda opened, limits: round_with(limits.backup_dir)(opened)  # noqa: E731
    every = kills.run_and_copy(command, cluster, tmp_path)
    assert stored(cluster)["status"]["phase"] == "Ready"
    among = [kill for kill in every if "kubeadmclusters" not in kill.after]
    for kill in among if KILLS_ALL else random.Random(1).sample(among, 3):
        kills.once_the_lock_lapses(kill.cluster)
        status = play(kill.cluster, kill.backups)
        assert (status.phase, status.version) == ("Ready", "1.32.3"), (kill.after, status.awaiting)


def test_certificates_are_renewed_while_a_plan_waits(cluster, tmp_path):
    declare(cluster, settings=SETTINGS, renewCertificatesBeforeDays=30)
    before = play(cluster, tmp_path).certificates_expire
    assert disturbances(cluster) == []
    declare(cluster, renewCertificatesBeforeDays=300)
    status = play(cluster, tmp_path)
    assert status.phase == "AwaitingApproval"
    assert status.certificates_expire - before > timedelta(days=99)
    assert "--v=2" not in scheduler_flags(cluster)


def test_a_secret_in_a_hand_edit_reaches_neither_status_nor_events(cluster, tmp_path):
    proxy = cluster.api.get("daemonsets", "kube-proxy")["spec"]["template"]["spec"]
    proxy["containers"][0]["env"].append({"name": "API_TOKEN", "value": "Zq81hunter2x"})
    declare(cluster, version="1.32.3")
    assert "API_TOKEN" in play(cluster, tmp_path).plan.diff
    kept = [cluster.api.objects[each] for each in (resource.PLURAL, "events")]
    assert "Zq81hunter2x" not in json.dumps(kept)


def once_at(cluster, words, action):
    def on_change(change):
        if words in change:
            cluster.on_change = None
            action()

    cluster.on_change = on_change


@pytest.mark.parametrize("moment", ["kubeadmclusters", "DELETE leases"])
def test_a_resource_that_is_made_anew_does_not_get_the_old_ones_status(cluster, tmp_path, moment):
    def make_anew():
        cluster.api.delete(resource.PLURAL, resource.NAME)
        declare(cluster, version="1.32.3")

    declare(cluster, settings=SETTINGS, approval="automatic")
    once_at(cluster, moment, make_anew)
    assert play(cluster, tmp_path) == resource.ClusterStatus()


def test_a_spec_that_is_paused_while_it_plans_starts_no_run(cluster, tmp_path):
    declare(cluster, settings=SETTINGS, approval="automatic")
    once_at(cluster, "kubehop-offer", lambda: declare(cluster, paused=True))
    assert (play(cluster, tmp_path).phase, disturbances(cluster)) == ("Planning", [])
    assert play(cluster, tmp_path).phase == "Paused"


def test_a_failure_that_the_pod_before_it_reports_is_not_overwritten(cluster, tmp_path):
    declare(cluster, settings=SETTINGS, approval="automatic")
    failed = (resource.PLURAL, resource.NAME, {"status": {"phase": "Failed"}})
    once_at(cluster, "kubehop-offer", lambda: cluster.api.patch_status(*failed))
    assert (play(cluster, tmp_path).phase, disturbances(cluster)) == ("Failed", [])


@pytest.mark.parametrize(
    ("spec", "moment"),
    [
        ({"version": "1.32.3", "settings": SETTINGS}, "DELETE leases"),
        ({"version": "1.33.4"}, "kubeadm upgrade apply"),
    ],
)
def test_a_blocker_between_two_stages_is_no_failed_change(cluster, tmp_path, spec, moment):
    declare(cluster, **spec)
    declare(cluster, approve=play(cluster, tmp_path).plan.digest)
    bare = controllers.pod("bare", {"metadata": {"labels": {}}, "spec": {"containers": []}}, "w1")
    once_at(cluster, moment, lambda: cluster.api.create("pods", bare))
    status = play(cluster, tmp_path)
    assert (status.phase, status.awaiting.what[:9]) == ("Blocked", "[BarePod]")
    cluster.api.delete("pods", "bare")
    assert play(cluster, tmp_path).phase == "Ready"


def test_a_run_that_pauses_for_the_same_cause_keeps_the_start_of_its_wait(cluster, tmp_path):
    pools = [{"name": "cloud", "selector": "kubernetes.io/hostname=w1", "policy": "external"}]
    declare(cluster, version="1.32.3", pools=pools, approval="automatic")
    assert "is external" in play(cluster, tmp_path).awaiting.what
    stored(cluster)["status"]["awaiting"]["since"] = "2020-01-01T00:00:00Z"
    again = play(cluster, tmp_path)
    assert (again.phase, again.awaiting.since.year) == ("Waiting", 2020)
