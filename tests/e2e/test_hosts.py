"""Reboots and a new containerd on 3 + 2 nodes."""

import hashlib
import json
import re
import tarfile
import threading
from contextlib import contextmanager

import pytest

from kubehop.lab.build import layers
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import workload
from kubehop.lab.exercise.probe import Probe
from kubehop.lab.shell import run
from tests import real_cluster as real
from tests.faults import witness
from tests.faults.mishaps import kill_at
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

CONFIG = "/etc/containerd/config.toml"
COUNTING = ("nodes", "roll", "--run", "echo ran >>/root/runs", "--reboot", "--yes")


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", upgrade_to=["1.32.3"])) as running:
        workload.deploy(running)
        for node in running.nodes:
            running.ssh(node, "echo br_netfilter >/etc/modules-load.d/kubernetes.conf")
        yield running


@pytest.fixture(scope="module")
def release(lab, tmp_path_factory):
    """Debian's containerd 2, packed as its makers do. The nodes' own then belongs to no package."""
    programs = layers.testing("containerd") / "usr/bin"
    changelog = run("zcat", programs.parent / "share/doc/containerd/changelog.Debian.gz")
    version = re.search(r"\((2\.\d+\.\d+)", changelog)[1]
    folder = tmp_path_factory.mktemp("releases")
    archive = folder / f"v{version}/containerd-{version}-linux-amd64.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        packed.add(programs, "bin")
    archive.with_suffix(".gz.sha256sum").write_text(
        hashlib.sha256(archive.read_bytes()).hexdigest()
    )
    for node in lab.nodes:
        lab.ssh(node, "sed -i /bin/d /var/lib/dpkg/info/containerd.list")
    return version, f"--runtime-archives={folder}"


@contextmanager
def with_firmware(lab):
    """Start each machine again that has shut down for a reboot."""
    ending = threading.Event()

    def watch():
        while not ending.wait(0.5):
            for each in json.loads(run(*lab.spec.site.runc, "list", "--format=json")):
                if each["status"] == "stopped":
                    lab.cut_power(each["id"])
                    lab.power_on(each["id"])

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


@contextmanager
def undisturbed(lab):
    with witness.writing(lab) as seen, Probe(lab) as probe, workload.BudgetWatch(lab) as budget:
        yield
    print(f"FIGURE {probe.result}")
    assert probe.result.failed * 1000 <= probe.result.total
    assert budget.fewest >= workload.MIN_AVAILABLE
    assert real.cordoned(lab) == []
    witness.assert_all_stored(lab, seen)


def reported(lab, field):
    return [node["status"]["nodeInfo"][field] for node in real.get(lab, "nodes")["items"]]


def test_what_a_reboot_would_lose_blocks_it(lab):
    lab.ssh("w2", "systemctl disable kubelet")
    said = kubehop(lab, "nodes", "roll", "--reboot", "--yes", exits=3).stderr
    lab.ssh("w2", "systemctl enable kubelet")
    assert "[LostAtBoot] w2: The kubelet is not enabled" in said


def test_a_command_that_fails_stops_the_roll(lab):
    failing = "echo no space left; exit 7"
    said = kubehop(lab, "nodes", "roll", "--run", failing, "--reboot", "--yes", exits=5).stderr
    assert "no space left" in said
    assert "exited with 7" in said
    assert real.cordoned(lab) == ["w1"]


def test_every_node_reboots_once_though_the_roll_is_killed(lab):
    before = reported(lab, "bootID")
    with with_firmware(lab), undisturbed(lab):
        for stage in ("w1: running the command", r"cp\d: rebooting", "w2: draining"):
            kill_at(lab, stage, *COUNTING)
        kubehop(lab, *COUNTING)
    assert set(before).isdisjoint(reported(lab, "bootID"))
    assert [lab.ssh(node, "cat /root/runs") for node in lab.nodes] == ["ran\n"] * 5


def test_nodes_reboot_through_pods(lab):
    before, two = reported(lab, "bootID"), "--selector=kubernetes.io/hostname in (cp3,w2)"
    with with_firmware(lab):
        kubehop(lab, *COUNTING, two, "--transport=pod")
    is_new = [was != now for was, now in zip(before, reported(lab, "bootID"), strict=True)]
    assert is_new == [node in ("cp3", "w2") for node in lab.nodes]
    assert (real.node_pods(lab), real.cordoned(lab)) == ([], [])


@pytest.mark.parametrize("transport", ["--transport=ssh", "--transport=pod"])
def test_a_config_that_the_new_containerd_cannot_run_comes_back(lab, release, transport):
    version, archives = release
    lab.ssh("w1", f"cp {CONFIG} /root/; sed -i s/runc.v2/runc.v1/ {CONFIG}")
    lab.ssh("w1", "systemctl restart containerd")
    command = ("nodes", "runtime", version, archives, transport, "--yes")
    before = reported(lab, "containerRuntimeVersion")
    assert "RuntimeConfig" in kubehop(lab, *command, exits=3).stderr
    assert "w1: rolled back" in kubehop(lab, *command, "--waive=RuntimeConfig", exits=5).stderr
    assert (reported(lab, "containerRuntimeVersion"), real.cordoned(lab)) == (before, [])
    lab.ssh("w1", f"cp /root/config.toml {CONFIG}; systemctl restart containerd")


def test_containerd_moves_in_the_one_drain_of_an_upgrade(lab, release):
    version, archives = release
    with undisturbed(lab), real.watching(lab, "/api/v1/nodes") as events:
        kubehop(lab, "upgrade", "apply", "1.32.3", f"--runtime={version}", archives, "--yes")
    assert all(f"://{version}" in each for each in reported(lab, "containerRuntimeVersion"))
    assert set(real.running_versions(lab).values()) == {"1.32.3"}
    for node in lab.nodes:
        own = (e["object"]["spec"] for e in events if e["object"]["metadata"]["name"] == node)
        states = "".join("C" if spec.get("unschedulable") else "-" for spec in own)
        assert len(re.findall("C+", states)) == 1
