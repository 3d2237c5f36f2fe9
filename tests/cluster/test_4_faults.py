"""The few faults that fit into CI. tests/faults has the sweep."""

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
