"""The few faults that fit into CI. tests/faults has the sweep."""

import json
import stat

import pytest

from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import drop_ssh, started
from tests.faults.witness import witnessed
from tests.real_cluster import kubehop

pytestmark = pytest.mark.real

CHANGE = ("config", "set", "etcd.local.extraArgs.snapshot-count=20000", "--yes")


def test_a_change_outlasts_a_second_run_a_kill_and_dropped_ssh(lab):
    with witnessed(lab):
        with started(lab, *CHANGE) as run:
            run.reach("cp.: stopping")
            refusal = kubehop(lab, "upgrade", "apply", "1.32.3", "--yes", exits=3).stderr
            run.reach("cp.: stopping")
        assert "Another run holds the cluster" in refusal
        assert "(reconfigure, run " in refusal
        assert "UNFINISHED" in kubehop(lab, "config", "history").stdout
        with started(lab, *CHANGE) as run:
            drop_ssh(lab, run.reach("(cp.): stopping")[1])
            assert run.end() == 0
        assert "reconnecting" in run.said
    for node in real.control_planes(lab):
        assert "--snapshot-count=20000" in real.argv(lab, node, layout.ETCD)
    assert real.cordoned(lab) == []
    assert real.changed_keys(lab) == {"etcd.local.extraArgs.snapshot-count"}


def test_the_logs_name_each_change_and_hold_no_key(lab):
    logs = sorted((lab.folder / "backups").glob("*.log"))
    text = "".join(log.read_text() for log in logs)
    entries = [json.loads(line) for line in text.splitlines()]
    said = {(each["kind"], each["subject"], each["text"]) for each in entries}
    assert ("write", "/api/v1/nodes/w1", "PATCH") in said
    assert ("command", "cp2", "<job.sh>") in said
    assert ("done", "w1", "restarted kubelet") in said
    assert {stat.S_IMODE(log.stat().st_mode) for log in logs} == {0o600}
    key = lab.ssh("cp1", "cat /etc/kubernetes/pki/ca.key").splitlines()[5]
    login = lab.kubeconfig.read_text().partition("client-key-data: ")[2][100:160]
    assert key not in text
    assert login not in text
