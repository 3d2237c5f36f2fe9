"""1 + 1 nodes: a node's job, and a run that has waited, act only on what is still true."""

import pytest

from kubehop.lab.build.oci import ImageStore
from kubehop.lab.build.rootfs import node_root
from kubehop.lab.cluster import Spec
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import at_its_question
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

LISTENS_AND_EXITS = """#!/bin/sh
timeout 2 nc -ll -p 2379 -e true &
timeout 2 nc -ll -p 2381 -e true
echo "cannot open the data"
exit 1
"""


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3", "1.33.4"])) as running:
        yield running


def install_kubelet(lab, node, version):
    url = f"{lab.binaries_url}/release/v{version}/bin/linux/amd64/kubelet"
    lab.ssh(node, f"curl -sSfo /tmp/kubelet {url} && install /tmp/kubelet /usr/bin/kubelet")


def test_a_restart_never_starts_another_kubelet_than_the_planned_one(lab):
    kubelet = real.pid(lab, "w1", "kubelet")
    install_kubelet(lab, "w1", "1.32.3")
    try:
        said = kubehop(lab, "config", "set", "kubelet.maxPods=99", "--yes", exits=3).stderr
        assert real.pid(lab, "w1", "kubelet") == kubelet
    finally:
        install_kubelet(lab, "w1", "1.31.4")
    assert "the plan was made for kubelet 1.31.4" in said


def test_a_manifest_that_is_a_link_stays_one(lab):
    link, target = layout.path_of(layout.SCHEDULER), "/etc/kubernetes/scheduler-pod.yaml"
    lab.ssh("cp1", f"cp {link} {target} && ln -sf {target} {link}")
    real.settle(lab)
    kubehop(lab, "config", "set", "scheduler.extraArgs.v=1", "--yes")
    assert lab.ssh("cp1", f"readlink {link}", check=False).strip() == target
    assert "--v=1" in real.argv(lab, "cp1", layout.SCHEDULER)


def test_a_run_that_waited_while_another_went_further_downgrades_nothing(lab):
    kubehop(lab, "upgrade", "apply", "1.32.3", "--workers=hold", "--yes")
    with at_its_question(lab, "upgrade", "apply", "1.32.3") as agree:
        kubehop(lab, "upgrade", "apply", "1.33.4", "--yes")
        before = real.fingerprint(lab)
        code, _ = agree()
    assert set(real.running_versions(lab).values()) == {"1.33.4"}
    assert (code, real.fingerprint(lab)) == (3, before)


def test_a_new_etcd_minor_that_listens_but_never_answers_is_taken_back(lab, tmp_path):
    (tmp_path / "etcd").write_text(LISTENS_AND_EXITS)
    store = ImageStore(lab.binaries_dir)
    files = {"/usr/local/bin/etcd": tmp_path / "etcd", "/bin/sh": node_root() / "usr/bin/busybox"}
    links = dict.fromkeys(("/bin/timeout", "/bin/nc", "/bin/true"), "sh")
    store.add_image("registry.k8s.io/etcd:3.6.1-0", [store.add_layer(files, links)])
    manifest = real.manifest(lab, "cp1", layout.ETCD)

    waivers = "--waive=EtcdImageTag,EtcdVersion,RejectedSetting"
    change = real.command(lab, "config", "set", "etcd.local.imageTag=3.6.1-0", waivers, "--yes")
    said = lab.run(*change, stdin="").stderr
    assert "cannot open the data" in said
    assert real.manifest(lab, "cp1", layout.ETCD) == manifest
    assert "cp1 was rolled back" in said
    real.settle(lab)
