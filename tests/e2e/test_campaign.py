"""docs/campaign.md from 1.29 to 1.33: packages, a bastion, no kube-proxy, and one saved plan.

With KUBEHOP_COMMAND set, that program runs in place of the checkout, such as a wheel's.
"""

import json
import os
import pty
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import hand_edits, workload
from kubehop.model import layout
from tests import real_cluster as real
from tests.e2e.pinned_pod import pin_a_pod, unpin

pytestmark = pytest.mark.e2e

START, *HOPS = "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4"
DOOMED, LATE = "--volume-host-allow-local-loopback=true", "--profiling=false"
PLAN = ("--plan", "plan.json")
STUCK = "--waive=BudgetNeverMet=default/stuck"


@pytest.fixture(scope="module")
def lab():
    gate = {"apiServer": {"extraArgs": {"feature-gates": "APISelfSubjectReview=true"}}}
    fleet = {"packaged": True, "bastion": True, "skip_init_phases": ["addon/kube-proxy"]}
    with real.booted(Spec(START, 3, 3, HOPS, spare=["w4"], cluster_config=gate, **fleet)) as lab:
        flags = hand_edits.add_flags(DOOMED, hand_edits.GC_THRESHOLD)
        hand_edits.edit_file(lab, "cp1", layout.path_of(layout.CONTROLLER_MANAGER), flags)
        hand_edits.await_flag(lab, "cp1", DOOMED)
        real.settle(lab)
        workload.deploy(lab)
        pin_a_pod(lab, "w3")
        yield lab


@pytest.fixture(scope="module")
def kubehop(lab, tmp_path_factory):
    """The inventory lacks w3, and the node that will replace w2."""
    folder = tmp_path_factory.mktemp("campaign")
    listed = ("bastion", "cp1", "cp2", "cp3", "w1", "w2")
    hosts = "".join(f"{name} ansible_host={lab.address(name)}\n" for name in listed)
    shared = f"[all:vars]\nansible_user=ops\nansible_private_key_file={lab.ssh_key}\n"
    (folder / "hosts.ini").write_text(hosts + shared)
    (folder / "ssh").write_text(f'UserKnownHostsFile "{lab.known_hosts}"\n')
    options = {"inventory": "hosts.ini", "ssh-config": "ssh", "binaries": lab.binaries_url}
    options |= {"waive": "SystemVerification", "record": "record.txt"}
    (folder / "kubehop.yaml").write_text(json.dumps(options))
    program = os.environ.get("KUBEHOP_COMMAND", f"{sys.executable} -m kubehop").split()

    def run(*words, exits=0, answer=None):
        """With an answer it has a terminal. Returns all that it said, on one line."""
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\n".encode())
        done = subprocess.run(
            lab.command(*program, *words),
            env=lab.env,
            cwd=folder,
            stdin=terminal if answer else subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        os.close(keyboard)
        os.close(terminal)
        print(f"$ kubehop {' '.join(words)}\n{done.stderr}{done.stdout}")
        assert done.returncode == exits, done.stderr[-3000:]
        return done.stdout if "json" in words else " ".join((done.stdout + done.stderr).split())

    run.folder = folder
    return run


def closed_window():
    return f"--window={datetime.now(UTC) + timedelta(days=3):%a} 22:00-04:00 UTC"


def kubelets(lab):
    nodes = real.get(lab, "nodes", "--selector=!node-role.kubernetes.io/control-plane")["items"]
    return {n["metadata"]["name"]: n["status"]["nodeInfo"]["kubeletVersion"][1:] for n in nodes}


def test_before_the_first_hop(lab, kubehop):
    assert "NodeNotInInventory: w3" in kubehop("status")
    ids = {
        e["label"]: e["id"] for e in json.loads(kubehop("drift", "-o", "json", exits=1))["edits"]
    }
    dropping = ("--drop-edit", ids[DOOMED.partition("=")[0]], "--yes")
    pids = real.fingerprint(lab)[1]
    kubehop("drift", "--adopt", *dropping)
    assert real.fingerprint(lab)[1] == pids

    said = kubehop("upgrade", "plan", HOPS[-1], "--out=plan.json", closed_window(), exits=3)
    assert "That takes 1 window" in said
    assert "`kubehop config unset apiServer.extraArgs.feature-gates`" in said
    assert all(name in said.rpartition("Blocked by")[2] for name in ("Budget", "Flag", "Conflict"))

    kubehop("config", "unset", "apiServer.extraArgs.feature-gates", *dropping)
    assert "Everything is staged" in kubehop("upgrade", "apply", *PLAN, "--only-phases=stage", "-y")


def test_the_control_plane_climbs_by_the_saved_plan(lab, kubehop):
    first = ("upgrade", "apply", HOPS[0], *PLAN)
    said = kubehop(*first, "--yes", exits=3)
    assert "gets another --feature-gates" in said
    approval = (*re.search(r"--approve \w+", said)[0].split(), "--yes")
    assert "No maintenance window is open" in kubehop(*first, closed_window(), *approval, exits=4)
    assert "must join with kubeadm 1.30" in kubehop(*first, "--yes").rpartition("Held back")[2]
    kubehop("upgrade", "apply", HOPS[1], *PLAN, "--yes")
    assert set(kubelets(lab).values()) == {START}
    canaries = ("--only-canaries", "--pool-label=kubernetes.io/arch", STUCK, "--yes")
    kubehop("upgrade", "apply", HOPS[2], *PLAN, *canaries, exits=4)
    assert kubelets(lab) == {"w1": HOPS[2], "w2": START, "w3": START}
    assert "Skew is at its limit" in kubehop("status")


def test_changes_between_windows_are_approved_once_and_a_blocked_node_waits(lab, kubehop):
    lab.cut_power("w2")
    lab.kubectl("delete", "node", "w2")
    lab.join("w4")
    hand_edits.edit_file(lab, "cp2", layout.path_of(layout.SCHEDULER), hand_edits.add_flags(LATE))
    hand_edits.await_flag(lab, "cp2", LATE)
    real.settle(lab, deleted="w2")
    rest = ("upgrade", "apply", *PLAN, STUCK, "--drain-timeout=10s")
    assert "not approved" in kubehop(*rest, answer="n", exits=3)
    said = kubehop(*rest, answer="y", exits=4).rpartition("Nodes since the saved plan")[2]
    assert "joined: w4 left: w2" in said
    assert "the hand edit --profiling = false in kube-scheduler on cp2" in said
    assert "w3 was not drained" in said
    assert "Deferred: w3 w3 was not drained" in kubehop("status")
    assert real.cordoned(lab) == []


def test_a_worker_that_is_off_blocks_the_last_hop(lab, kubehop):
    unpin(lab)
    lab.cut_power("w3")
    said = kubehop("upgrade", "apply", *PLAN, "--yes", exits=3)
    lab.power_on("w3")
    real.settle(lab, deleted="w2")
    assert "kubectl delete node w3" in said
    assert "[Skew]" not in said


def test_the_rest_runs_unattended_and_leaves_all_as_it_should_be(lab, kubehop):
    hook = '--while-drained=kubectl get node "$KUBEHOP_NODE" --no-headers >>drained'
    with workload.BudgetWatch(lab) as budget:
        kubehop("upgrade", "apply", *PLAN, hook, "--max-unavailable=2", "--markdown=run.md", "-y")
    assert budget.fewest >= workload.MIN_AVAILABLE
    seen = [line.split()[:2] for line in (kubehop.folder / "drained").read_text().splitlines()]
    assert sorted(seen) == [[n, "Ready,SchedulingDisabled"] for n in ("w1", "w3", "w3", "w4")]
    assert "Approved after the plan was saved" in (kubehop.folder / "run.md").read_text()

    assert kubelets(lab) == dict.fromkeys(("w1", "w3", "w4"), HOPS[-1])
    assert hand_edits.runs_with(lab, "cp1", hand_edits.GC_THRESHOLD)
    assert hand_edits.runs_with(lab, "cp2", LATE)
    assert "kube-proxy" not in lab.kubectl("get", real.SYSTEM, "daemonsets")
    assert lab.ssh("w3", "apt-mark showhold").split() == ["kubeadm", "kubectl", "kubelet"]
    assert real.cordoned(lab) == []
    assert "Nothing to do" in kubehop("upgrade", "apply", HOPS[-1])
    assert "Deferred" not in kubehop("status")
    lab.kubectl("cordon", "w4")
    said = kubehop("upgrade", "apply", *PLAN)
    assert "Nothing to do" in said
    assert "left: w2 cordoned: w4" in said
    record = (kubehop.folder / "record.txt").read_text()
    print(record)
    assert all(f"starts: upgrade to {hop}" in record for hop in HOPS)
    assert "w3 was not drained" in record
    assert "--terminated-pod-gc-threshold: 500" in kubehop("drift", exits=1)
    # Three stay, of one for `config unset` and one for each hop.
    assert "Backups removed from this machine: 2." in kubehop("backup", "prune", "--yes")
