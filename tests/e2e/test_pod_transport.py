"""Upgrades with `--transport pod`, while sshd is stopped on every node."""

import subprocess

import pytest

from kubehop.kube.pod_transport.manifest import UNUSED_SECONDS
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import hand_edits, workload
from kubehop.lab.exercise.probe import Probe
from kubehop.lab.shell import wait_for
from tests import real_cluster as real
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e
BY_POD = "--transport=pod"


def assert_upgraded(lab, version):
    assert set(real.running_versions(lab).values()) == {version}
    assert (real.node_pods(lab), real.cordoned(lab)) == ([], [])
    kubehop(lab, "backup", "verify", max((lab.folder / "backups").glob("2*/")))


def test_three_control_plane_nodes_with_hand_edits():
    with real.booted(Spec("1.31.4", upgrade_to=["1.32.3"])) as lab:
        hand_edits.make(lab)
        real.settle(lab)
        workload.deploy(lab)
        with real.without_sshd(lab), Probe(lab) as probe, workload.BudgetWatch(lab) as budget:
            done = kubehop(lab, "upgrade", "apply", "1.32.3", BY_POD, "--yes")
        print(probe.result)
        assert "The API stops during its swap" not in " ".join(done.stdout.split())
        real.assert_only_reads_in_flight_failed(probe.result, stops=5, hand_overs=2)
        assert budget.fewest >= workload.MIN_AVAILABLE
        assert all(hand_edits.in_effect(lab).values())
        assert_upgraded(lab, "1.32.3")


def test_one_control_plane_node_from_1_24_and_a_killed_command():
    with real.booted(Spec("1.24.3", 1, 1, upgrade_to=["1.25.3"])) as lab:
        command = lab.command(*real.command(lab, "upgrade", "plan", "1.25.3", BY_POD))
        with real.without_sshd(lab):
            with subprocess.Popen(command, env=lab.env) as planning:
                wait_for(lambda: None if real.node_pods(lab)[1:] else "two pods", seconds=60)
                planning.kill()
            done = kubehop(lab, "upgrade", "apply", "1.25.3", BY_POD, "--yes")
        assert "The API stops during its swap" in " ".join(done.stdout.split())
        wait_for(lambda: ", ".join(real.node_pods(lab)) or None, 3 * UNUSED_SECONDS, pause=2)
        assert_upgraded(lab, "1.25.3")
