"""1.31 to 1.32 through real apt, as a sudo user behind a bastion.

Every package's script restarts a running kubelet, if it can.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from kubehop.lab.cluster import Spec
from tests import real_cluster as real
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

OLD, NEW = "1.31.4", "1.32.3"
NAMES = ("kubeadm", "kubectl", "kubelet")
SOURCE = "/etc/apt/sources.list.d/kubernetes.list"
HOLDS = {"w1": ["kubeadm", "kubelet"]}


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec(OLD, 3, 1, upgrade_to=[NEW], packaged=True, bastion=True)) as running:
        running.ssh("w1", "apt-mark unhold kubectl")
        yield running


def versions(lab, node):
    return lab.ssh(node, f"dpkg-query -Wf '${{Version}} ' {' '.join(NAMES)}").split()


def apt_state(lab):
    files = "find /etc/apt /var/lib/apt /var/lib/dpkg/status -type f -exec sha256sum {} + | sort"
    return [lab.ssh(node, files) for node in lab.nodes]


@contextmanager
def sampling(lab, node):
    """Pairs of the kubelet's process ID and whether its Node is cordoned, read in that order."""
    samples, ending = [], threading.Event()
    asked = ("get", "node", node, "--request-timeout=2s", "-ojsonpath={.spec.unschedulable}")

    def sample():
        pid = lab.ssh(node, "systemctl show --value --property MainPID kubelet").strip()
        if not (answer := lab.run("kubectl", *asked)).returncode:
            samples.append((pid, answer.stdout == "true"))

    def keep_sampling():
        while not ending.wait(0.5):
            sample()

    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(keep_sampling)
        try:
            yield samples
        finally:
            ending.set()
    sampler.result()
    sample()


def test_the_way_in_is_a_plain_user_through_the_bastion(lab):
    ssh = ("ssh", "-F", lab.ssh_config, "-oBatchMode=yes")
    done = lab.run(*ssh, "w1", "id -un; sudo -n id -un; echo $SSH_CLIENT")
    assert done.stdout.split()[:3] == ["ops", "root", lab.address("bastion")], done.stderr


def test_planning_names_the_packages_and_changes_nothing(lab):
    before = apt_state(lab), real.fingerprint(lab)
    said = " ".join(kubehop(lab, "upgrade", "plan", NEW).stdout.split())
    assert f"kubelet {NEW}-1.1" in said
    assert f"{SOURCE} is switched to 1.32" in said
    assert (apt_state(lab), real.fingerprint(lab)) == before


def test_the_workers_kubelet_restarts_once_and_only_after_its_drain(lab):
    old = real.pid(lab, "w1", "kubelet")
    with sampling(lab, "w1") as samples:
        kubehop(lab, "upgrade", "apply", NEW, "--yes")
    assert samples[0] == (old, False)
    assert {pid for pid, _ in samples} - {"0"} == {old, real.pid(lab, "w1", "kubelet")}
    assert next(cordoned for pid, cordoned in samples if pid != old)


def test_the_packages_holds_and_repository_are_right(lab):
    assert set(real.running_versions(lab).values()) == {NEW}
    for node in lab.nodes:
        assert versions(lab, node) == [f"{NEW}-1.1"] * 3
        assert lab.ssh(node, "apt-mark showhold").split() == HOLDS.get(node, list(NAMES))
        assert lab.ssh(node, f"dpkg --audit; dpkg --verify {' '.join(NAMES)}") == ""
        assert lab.ssh(node, f"cat {SOURCE}") == (
            "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] "
            f"{lab.binaries_url}/core:/stable:/v1.32/deb/ /\n"
        )
    assert real.cordoned(lab) == []


def test_a_second_run_has_nothing_to_do(lab):
    assert "Nothing to do" in kubehop(lab, "upgrade", "apply", NEW).stdout
