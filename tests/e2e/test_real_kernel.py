"""An emulated node with cgroup v2, whose power cuts lose the writes that were not flushed."""

import pytest

from kubehop.lab.cluster import Spec
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import assert_as_if_undisturbed, started

pytestmark = pytest.mark.e2e

OLD, NEW = "1.31.4", "1.32.3"
JOB = f"{layout.HOME}/job"
UNFLUSHED = "/root/unflushed"
# An emulated processor does not finish kubeadm's test Job in its 15 s.
SLOW = ("--waive", "CreateJob")


def cut_power_at(lab, run, state):
    """Power-cycle the node once a swap has noted that state, and has not ended."""
    arrived = f"test -e {JOB}/pending && grep -q '^{state}' {JOB}/journal"
    wait = f"until {arrived}; do sleep 0.3; done; echo written | tee {UNFLUSHED}"
    while not lab.ssh("cp1", f'timeout 60 sh -c "{wait}"', check=False):
        assert run.process.poll() is None, f"no swap got to {state!r}:\n{run.said[-2000:]}"
    lab.cut_power("cp1")
    lab.power_on("cp1")
    assert lab.ssh("cp1", f"cat {UNFLUSHED}; rm {UNFLUSHED}", check=False) == ""
    assert lab.ssh("cp1", f"test -e {JOB}/pending && echo unfinished") == "unfinished\n"


def test_an_upgrade_outlasts_a_real_power_cut():
    with real.booted(Spec(OLD, 1, 0, upgrade_to=[NEW], emulated=True)) as lab:
        assert lab.ssh("cp1", "stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs\n"
        lab.kubectl("create", "configmap", "before")
        plan = real.as_json(lab, "upgrade", "plan", NEW, *SLOW)
        with started(lab, "upgrade", "apply", NEW, "--yes", *SLOW) as run:
            cut_power_at(lab, run, "laid kube-apiserver new")
            assert run.end() == 0
        assert set(real.running_versions(lab).values()) == {NEW}
        assert "before" in lab.kubectl("get", "configmaps")
        assert_as_if_undisturbed(lab, plan)
