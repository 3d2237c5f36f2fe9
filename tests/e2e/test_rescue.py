"""3 + 1 nodes that are already broken. Each rescue is killed at each stage, and finished."""

import json
from contextlib import contextmanager

import pytest

from kubehop.lab.build.catalog import PAUSE_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import hand_edits, workload
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults import witness
from tests.faults.mishaps import started
from tests.faults.neglect import containers, expire_everything, fill_etcd
from tests.real_cluster import ETCDCTL, as_json, kubehop

pytestmark = pytest.mark.e2e

SPARES = ("cp4", "cp5", "cp6", "cp7", "cp8", "w2")
WAY_IN = ("--control-plane", "cp1")
JOIN_STAGES = (
    *("create the Node", "its Node is created", "making certificates", "its kubelet runs"),
    *("to catch up", "its etcd member votes", "its control plane is healthy"),
)


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 3, 1, upgrade_to=["1.32.3"], spare=SPARES)) as running:
        workload.deploy(running)
        yield running


def killed_at_each(lab, stages, *command):
    """Kill the command once at each of these lines of progress, and then let it finish."""
    for stage in stages:
        with started(lab, *command, "--yes") as run:
            run.reach(stage)
    return kubehop(lab, *command, "--yes")


def advice(lab):
    status = json.loads(lab.run(*real.command(lab, "status", *WAY_IN, "-o", "json")).stdout)
    return " ".join(finding["fix"] for finding in status["findings"])


def members(lab):
    listed = json.loads(lab.ssh("cp1", f"{ETCDCTL} member list -w json"))["members"]
    assert not any(each.get("isLearner") for each in listed)
    return sorted(each["name"] for each in listed)


def names(lab):
    return sorted(node["metadata"]["name"] for node in real.get(lab, "nodes")["items"])


def remove_dead(lab, node):
    def pending():
        return None if "NodeAlive" not in preview().stdout else f"{node} to count as dead"

    def preview():
        return lab.run(*real.command(lab, "nodes", "remove", node, "--preview"))

    wait_for(pending, seconds=180)
    kubehop(lab, "nodes", "remove", node, "--yes")


def assert_equal_peers(lab, nodes):
    drift = json.loads(lab.run(*real.command(lab, "drift", "-o", "json")).stdout)
    assert (drift["disagreements"], drift["unread"], drift["unloaded"]) == ([], {}, [])
    assert members(lab) == sorted(nodes)
    placed = json.dumps({"spec": {"nodeName": nodes[-1]}})
    lab.kubectl("run", f"on-{nodes[-1]}", f"--image={PAUSE_IMAGE}", f"--overrides={placed}")
    lab.kubectl("wait", f"pod/on-{nodes[-1]}", "--for=condition=Ready", "--timeout=180s")
    lab.kubectl("delete", f"pod/on-{nodes[-1]}", "--grace-period=1")


@contextmanager
def no_write_lost(lab):
    with witness.writing(lab) as seen:
        yield
    witness.assert_all_stored(lab, seen)


def test_expired_certificates_are_renewed_across_kills_and_the_cluster_upgrades(lab, tmp_path):
    before, fresh = containers(lab), tmp_path / "admin.conf"
    expire_everything(lab)
    stages = (
        *("cp1: making certificates", "cp2: .*not in use yet", "cp1: restarting etcd"),
        *("wait for the API", "give each kubelet", "cp2: restarting kube-controller-manager"),
    )
    killed_at_each(lab, stages, "certs", "renew", *WAY_IN, "--write-kubeconfig", fresh)
    lab.kubeconfig.write_text(fresh.read_text())
    real.settle(lab)
    assert containers(lab) == before
    kubehop(lab, "upgrade", "apply", "1.32.3", "--yes")
    assert set(real.running_versions(lab).values()) == {"1.32.3"}


def test_a_full_etcd_takes_writes_again(lab):
    with no_write_lost(lab):
        fill_etcd(lab)
        assert "kubehop etcd defrag" in advice(lab)
        stages = ("history is compacted", "etcd is defragmented", "take back the alarm")
        killed_at_each(lab, stages, "etcd", "defrag", *WAY_IN, "--waive", "EtcdDefragBug")
        lab.kubectl("create", "configmap", "after-the-alarm")
    assert lab.ssh("cp1", f"{ETCDCTL} alarm list") == ""
    kubehop(lab, "config", "set", f"etcd.local.extraArgs.quota-backend-bytes={2**30}", "--yes")


def test_a_dead_node_is_removed_and_replaced(lab):
    edit = hand_edits.add_flags(hand_edits.GC_THRESHOLD)
    for node in real.control_planes(lab):
        hand_edits.edit_file(lab, node, layout.path_of(layout.CONTROLLER_MANAGER), edit)
        hand_edits.await_flag(lab, node, hand_edits.GC_THRESHOLD)
    with no_write_lost(lab):
        real.on_console(lab, "cp3", "systemctl stop ssh")
        assert "NodeAlive" in kubehop(lab, "nodes", "remove", "cp3", "--yes", exits=3).stderr
        lab.cut_power("cp3")
        lab.kubectl("wait", "node/cp3", "--for=condition=Ready=Unknown", "--timeout=180s")
        assert list(as_json(lab, "backup", "create")["missing"]) == ["cp3"]
        kubehop(lab, "config", "set", "kubeProxy.configSyncPeriod=20m", "--yes")

        stages = ("saved in", "remove the etcd member")
        killed_at_each(lab, stages, "nodes", "remove", "cp3")
        killed_at_each(lab, JOIN_STAGES, "nodes", "join", "cp4", "--like", "cp1")
    assert_equal_peers(lab, ["cp1", "cp2", "cp4"])
    assert hand_edits.runs_with(lab, "cp4", hand_edits.GC_THRESHOLD)
    assert lab.ssh("cp4", f"ls {layout.HOME}/job/files/*.new", check=False) == ""


def test_a_removed_machine_that_comes_back_stays_out(lab):
    lab.power_on("cp3")

    def pending():
        log = lab.ssh("cp3", "journalctl --unit kubelet --boot --no-pager")
        return None if "kubehop has removed this machine" in log else "its kubelet to be refused"

    wait_for(pending, seconds=180)
    assert "cp3" not in names(lab)
    assert members(lab) == ["cp1", "cp2", "cp4"]
    lab.cut_power("cp3")


def test_a_lost_quorum_is_recovered_with_every_acknowledged_write(lab):
    with no_write_lost(lab):
        lab.kubectl("create", "configmap", "before-the-loss")
        for node in ("cp2", "cp4"):
            lab.cut_power(node)
        assert "etcd recover --from cp1" in advice(lab)
        killed_at_each(lab, ["copying etcd's data"], "etcd", "recover", "--from", "cp1")
        for node in ("cp2", "cp4"):
            remove_dead(lab, node)
        for node in ("cp5", "cp6"):
            kubehop(lab, "nodes", "join", node, "--like", "cp1", "--yes")
    assert "force-new-cluster" not in lab.ssh("cp1", f"cat {layout.path_of(layout.ETCD)}")
    assert_equal_peers(lab, ["cp1", "cp5", "cp6"])


def test_a_restore_brings_back_one_node_that_grows_to_three(lab):
    folder = as_json(lab, "backup", "create")["folder"]
    lab.kubectl("create", "configmap", "after-the-backup")
    for node in ("cp5", "cp6"):
        lab.cut_power(node)
    assert "--without cp5,cp6" in kubehop(lab, "backup", "restore", folder, "--yes", exits=3).stderr
    stages = (
        "the new etcd member is ready",
        "its control plane is stopped",
        "the backup is in place",
    )
    killed_at_each(lab, stages, "backup", "restore", folder, "--without", "cp5,cp6")
    assert "after-the-backup" not in lab.kubectl("get", "configmaps")
    for node in ("cp5", "cp6"):
        remove_dead(lab, node)
    for node in ("cp7", "cp8"):
        kubehop(lab, "nodes", "join", node, "--like", "cp1", "--yes")
    assert_equal_peers(lab, ["cp1", "cp7", "cp8"])


def test_living_nodes_leave_and_a_worker_joins(lab):
    with no_write_lost(lab):
        stages = (
            "its API server and controllers are stopped",
            "no member of etcd",
            "stopping the kubelet and all pods",
        )
        killed_at_each(lab, stages, "nodes", "remove", "cp8")
        folder = as_json(lab, "backup", "create")["folder"]
        kubehop(lab, "nodes", "join", "cp8", "--like", "cp7", "--yes")
        killed_at_each(
            lab, ("its Node is created", "its kubelet runs"), "nodes", "join", "w2", "--like", "w1"
        )
        kubehop(lab, "nodes", "remove", "w1", "--yes")
    assert names(lab) == ["cp1", "cp7", "cp8", "w2"]

    kubehop(lab, "backup", "restore", folder, "--yes")
    assert members(lab) == ["cp1", "cp7"]
    assert real.pid(lab, "cp8", layout.APISERVER) == ""
