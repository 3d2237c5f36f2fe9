"""Two upgrades and some changes of settings, under faults. docs/fault-sweep.md has the table.

A killed run is followed by the same command, which is killed at a later step, and so on.
"""

import re
import signal
from contextlib import contextmanager

import pytest

from kubehop.model import layout
from tests import real_cluster as real
from tests.faults import mishaps
from tests.faults.mishaps import (
    FIRST,
    SECOND,
    assert_as_if_undisturbed,
    cut_power_at,
    kill_at,
    started,
)
from tests.faults.witness import witnessed
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.faults

UPGRADE, NEXT_UPGRADE = (("upgrade", "apply", version, "--yes") for version in (FIRST, SECOND))
CRASHING = (
    "config",
    "set",
    "scheduler.extraArgs.config=/etc/hosts",
    "--waive=RejectedSetting",
    "-y",
)
HOLD_W1 = "--workers=hold"
"""Or it would be upgraded beside the control plane's kubelets, before its own faults."""
DEFAULTS = "/etc/default/kubelet"


@pytest.fixture(autouse=True)
def _witnessed(lab):
    with witnessed(lab):
        yield


@contextmanager
def upgrading(lab, version):
    plan = as_json(lab, "upgrade", "plan", version)
    yield
    assert_as_if_undisturbed(lab, plan)
    assert set(real.running_versions(lab).values()) == {version}
    assert real.stored_config(lab)["kubernetesVersion"] == f"v{version}"
    assert "Nothing to do" in kubehop(lab, "upgrade", "apply", version).stdout


def test_a_corrupt_download_changes_nothing(lab):
    before = real.fingerprint(lab)
    served = lab.binaries_dir / f"release/v{FIRST}/bin/linux/amd64/kubelet"
    whole = served.rename(served.with_name("whole"))
    served.write_bytes(whole.read_bytes()[: 2**20])
    try:
        assert "not the published" in kubehop(lab, *UPGRADE, exits=3).stderr
    finally:
        whole.rename(served)
    assert real.fingerprint(lab) == before


def test_a_full_disk_changes_nothing(lab):
    before, folder = real.fingerprint(lab), layout.staged(FIRST, "")
    with started(lab, *UPGRADE) as run:
        run.reach("checking the plan")
        run.process.send_signal(signal.SIGSTOP)
        lab.ssh("w1", f"mount -t tmpfs -o size=1m small {folder}")
        run.process.send_signal(signal.SIGCONT)
        try:
            assert run.end() == 3
        finally:
            lab.ssh("w1", f"umount --lazy {folder}")
    assert "space" in run.said.rpartition("refused")[2].lower()
    assert real.fingerprint(lab) == before


def test_a_swap_goes_back_on_a_disk_that_has_filled_up(lab):
    files = real.fingerprint(lab)[0]
    fill = "while :; do cat /dev/zero >>/etc/kubernetes/filler; sleep 0.02; done"
    with mishaps.on_small_disks(lab):
        mishaps.once_removed(lab, layout.SCHEDULER, "filler", fill)
        done = kubehop(lab, *CRASHING, exits=3)
        node = re.search(r"(cp.) was rolled back", done.stderr)[1]
        assert lab.ssh(node, "df --output=avail /etc/kubernetes").split()[-1] in ("0", "4", "8")
        assert real.fingerprint(lab)[0] == files
        assert real.pid(lab, node, layout.SCHEDULER)
        assert ".kubehop" not in lab.ssh(node, "ls -AR /etc/kubernetes")


def test_the_same_command_finishes_a_job_that_ended_stuck(lab):
    change = ("config", "set", "apiServer.extraArgs.event-ttl=2h", "--yes")
    with mishaps.on_small_disks(lab):
        mishaps.once_removed(
            lab, layout.APISERVER, "watcher", "mount -o remount,ro /etc/kubernetes"
        )
        said = kubehop(lab, *change, exits=5).stderr
        assert f"{layout.path_of(layout.APISERVER)} is NOT back" in said
        assert "Read-only file system" in kubehop(lab, *change, exits=5).stderr
        for node in real.control_planes(lab):
            lab.ssh(node, "systemctl stop watcher; mount -o remount,rw /etc/kubernetes")
        kubehop(lab, *change)
    for node in real.control_planes(lab):
        assert "--event-ttl=2h" in real.argv(lab, node, layout.APISERVER)


def test_a_closed_pipe_or_a_hang_up_is_a_pause(lab, tmp_path):
    change = ("config", "set", "kubelet.topologyManagerScope=pod", "--yes")
    assert mishaps.close_pipe_at(lab, "w1: draining", *change) == 4
    assert real.cordoned(lab) == []
    kubehop(lab, *change)

    report = tmp_path / "run.md"
    assert mishaps.close_pipe_at(lab, "staging", *UPGRADE, "--markdown", report) == 4
    assert "paused" in report.read_text().lower()
    with started(lab, *UPGRADE) as run:
        run.reach("staging")
        run.process.send_signal(signal.SIGHUP)
        assert run.end() == 4
    assert "kubehop-lock" not in lab.kubectl("get", real.SYSTEM, "leases")


def test_a_plan_that_went_stale_at_its_question_is_refused(lab):
    with mishaps.at_its_question(lab, "upgrade", "apply", FIRST) as agree:
        lab.ssh("w1", f"echo 'podsPerCore: 100' >>{layout.KUBELET_CONFIG}")
        before = real.fingerprint(lab)
        code, said = agree()
    assert (code, real.fingerprint(lab)) == (3, before)
    assert "podsPerCore" in said
    lab.ssh("w1", f"sed -i /podsPerCore/d {layout.KUBELET_CONFIG} && systemctl restart kubelet")
    real.settle(lab)


def test_an_upgrade_is_killed_at_each_kind_of_step(lab):
    with upgrading(lab, FIRST):
        late = ["running kubeadm upgrade apply", "kube-proxy: waiting for its pods"]
        if lab.spec.control_planes > 1:  # kube-proxy rolls out beside kubeadm, and starts first.
            late.reverse()
        for step in ("staging", "backup: saving", "cp.: stopping", *late):
            kill_at(lab, step, *UPGRADE)
        with started(lab, *UPGRADE, HOLD_W1) as run:
            run.reach("cp.: stopping")
            run.process.send_signal(signal.SIGTERM)
            run.reach("Finishing the step in hand")
            run.process.send_signal(signal.SIGINT)
            assert run.end() == 4
            assert "finishes alone" in run.said
        kill_at(lab, "w1: draining", *UPGRADE)
        kill_at(lab, "w1: waiting for kubelet", *UPGRADE)
        kubehop(lab, *UPGRADE)


def test_a_change_is_killed_at_each_kind_of_step(lab):
    settings = (
        "scheduler.extraArgs.v=1",
        "kubelet.maxPods=120",
        "kubeProxy.iptables.syncPeriod=29s",
    )
    change = ("config", "set", *settings, "--yes")
    for step in ("cp.: stopping", "w1: waiting for kubelet", "kube-proxy: waiting for its pods"):
        kill_at(lab, step, *change)
    kill_at(lab, "kubelet-config: updated", *change)
    kubehop(lab, *change)
    assert real.changed_keys(lab) == {each.partition("=")[0] for each in settings}
    for node in real.control_planes(lab):
        assert "--v=1" in real.argv(lab, node, layout.SCHEDULER)
    nodes = real.get(lab, "nodes")["items"]
    assert {node["status"]["capacity"]["pods"] for node in nodes} == {"120"}
    assert "syncPeriod: 29s" in real.get(lab, layout.PROXY_CONFIG)["data"]["config.conf"]
    assert real.cordoned(lab) == []
    kubehop(lab, "drift")
    kubehop(lab, "config", "diff")


def test_a_node_loses_power_while_it_rolls_back(lab):
    files = real.fingerprint(lab)[0]
    with started(lab, *CRASHING) as run:
        cut_power_at(lab, run, "rolling back", real.control_planes(lab))
        assert run.end() == 3
    assert "was rolled back" in run.said
    assert real.fingerprint(lab)[0] == files
    real.settle(lab)


def test_a_node_loses_power_on_trial(lab):
    files = real.fingerprint(lab)[0]
    with started(lab, "config", "set", "scheduler.extraArgs.v=2", "--try=10m", "--yes") as run:
        cut_power_at(lab, run, "on trial", real.control_planes(lab))
        assert run.end() == 3
    assert "was rolled back" in run.said
    assert real.fingerprint(lab)[0] == files
    real.settle(lab)


def test_a_node_loses_power_as_its_controller_manager_starts(lab):
    with started(lab, "config", "set", "controllerManager.extraArgs.v=1", "--yes") as run:
        for state in ("awaiting kube-controller-manager", "begun")[: lab.spec.control_planes]:
            cut_power_at(lab, run, state, real.control_planes(lab))
        assert run.end() == 0
    for node in real.control_planes(lab):
        assert "--v=1" in real.argv(lab, node, layout.CONTROLLER_MANAGER)
    real.settle(lab)


def test_an_upgrade_outlasts_power_cuts_dropped_ssh_and_a_stopped_member(lab):
    servers = real.control_planes(lab)
    # One state for each swap. Of three nodes, the last has its pods and its kubelet in one.
    states = ["awaiting etcd", "awaiting kube-scheduler"]
    if len(servers) > 1:
        states = ["making certificates", "stopping", *states, "awaiting kube-apiserver"]
    mishaps.write(lab, "before")  # For the restore to bring back.
    with upgrading(lab, SECOND):
        with started(lab, *NEXT_UPGRADE, HOLD_W1) as run:
            run.reach("cp1: staging")
            mishaps.drop_ssh(lab, "cp1")
            if len(servers) > 1:
                hold_up_by_a_stopped_member(lab, run)
            for state in states:
                cut_power_at(lab, run, state, servers)
            assert run.end() == 0
        real.settle(lab)
        with started(lab, *NEXT_UPGRADE) as run:
            run.reach("w1: running kubeadm")
            # 1.33 has dropped this gate. It arrives too late for the checks to see it.
            lab.ssh("w1", f"echo KUBELET_EXTRA_ARGS=--feature-gates=AppArmor=true >{DEFAULTS}")
            assert run.end() == 5
        assert "w1 was rolled back. kubelet keeps exiting" in run.said
        assert "unrecognized feature gate: AppArmor" in run.said
        assert real.running_versions(lab)["w1", "kubelet"] == FIRST
        assert real.cordoned(lab) == []
        lab.ssh("w1", f"rm {DEFAULTS} && systemctl restart kubelet")
        with started(lab, *NEXT_UPGRADE) as run:
            cut_power_at(lab, run, "awaiting kubelet", ["w1"])
            assert run.end() == 0


def hold_up_by_a_stopped_member(lab, run):
    run.reach("backup: saving")
    run.process.send_signal(signal.SIGSTOP)
    jobs = [mishaps.job_file(lab, node, "id") for node in lab.nodes]
    member = real.pid(lab, "cp3", layout.ETCD)
    lab.ssh("cp3", f"kill -STOP {member}")
    run.process.send_signal(signal.SIGCONT)
    try:
        run.reach("waiting for (etcd|kube-apiserver) on cp3")
        assert [mishaps.job_file(lab, node, "id") for node in lab.nodes] == jobs
    finally:
        lab.ssh("cp3", f"kill -CONT {member}")
