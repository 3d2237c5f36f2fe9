"""A twin of a hand-edited cluster with no kube-proxy, beside that cluster."""

import json
import subprocess

import pytest

from kubehop.lab.bootstrap import install
from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Lab, Spec
from kubehop.lab.exercise import hand_edits
from kubehop.lab.site import NAMESPACES, Site
from kubehop.lab.twin import stand_ins
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import SYSTEM, kubehop

pytestmark = pytest.mark.e2e

OLDER, OLD, NEW = "1.30.3", "1.31.4", "1.32.3"
FILES = {flag: f"/etc/kubernetes/pki/{flag[2:]}" for flag in stand_ins.STAND_INS}
del FILES["--authentication-config"]  # It excludes the OIDC flags.


@pytest.fixture(scope="module")
def lab():
    stored = {"apiServer": {"extraArgs": {flag[2:]: path for flag, path in FILES.items()}}}
    stored["apiServer"]["extraArgs"] |= {
        "oidc-client-id": "k",
        "oidc-issuer-url": "https://x.invalid",
    }
    files = {path: stand_ins.STAND_INS[flag]() for flag, path in FILES.items()}
    with real.booted(Spec(OLD, 1, 2, [OLDER, NEW], cluster_config=stored, files=files)) as running:
        hand_edits.make(running)
        sidecar = {"name": "sidecar", "image": BUSYBOX_IMAGE, "command": ["sleep", "1d"]}
        scheduler = layout.path_of(layout.SCHEDULER)
        hand_edits.edit_file(
            running, "cp1", scheduler, lambda p: p["spec"]["containers"].append(sidecar)
        )
        install(running, "w2", OLDER, "kubelet", "kubeadm")
        running.ssh("w2", "systemctl restart kubelet")
        hand_edits.await_flag(running, "cp1", "1d")
        real.settle(running)
        running.kubectl("delete", SYSTEM, layout.PROXY)
        running.kubectl("create", "configmap", "precious")
        yield running


def test_it_upgrades_and_restores_a_twin_and_only_reads_the_cluster(lab):
    before = real.fingerprint(lab)
    done = real.as_json(lab, "rehearse", NEW, "--restore")
    assert real.fingerprint(lab) == before
    assert [each["exitCode"] for each in done["attempts"]] == [0, 0]
    assert done["lost"] == []
    assert {
        "kube-apiserver --audit-log-path on cp1",
        "kube-apiserver volume audit on cp1",
        "kubeletconfiguration maxPods on w1",
        "deployment/coredns resources.limits.memory",
    } <= set(done["kept"])
    assert {gap["what"] for gap in done["gaps"]} == {
        "kube-scheduler container sidecar",
        *(f"kube-apiserver {flag}" for flag in FILES),
    }
    # Where the cluster has yet to record that kube-proxy is gone, the twin was born so.
    assert done["unrehearsed"] == [f"{layout.KUBEADM_CONFIG} proxy.disabled at {NEW}"]
    assert list(NAMESPACES.glob(f"{Site.TWIN.prefix}*")) == []


def test_a_kept_twin_has_the_likeness_but_no_key_no_data_and_no_way_out(lab, tmp_path):
    secrets = f"cat /etc/kubernetes/pki/ca.key {FILES['--encryption-provider-config']} | sha256sum"
    original, snapshot = lab.ssh("cp1", secrets), tmp_path / "cluster.json"
    kubehop(lab, "snapshot", NEW, "--out", snapshot)
    Lab.down()
    asked = ("rehearse", NEW, "--snapshot", snapshot, "--keep-twin", "--only-phases=stage")
    assert subprocess.run(real.command(lab, *asked)).returncode == 0
    twin = Lab.current()
    assert twin.ssh("cp1", secrets) != original
    assert "precious" not in twin.kubectl("get", "configmaps")
    assert "kube-proxy" not in twin.kubectl("get", SYSTEM, "daemonsets")
    assert real.running_versions(twin)["w2", "kubelet"] == OLDER
    assert hand_edits.runs_with(twin, "cp1", hand_edits.ISSUER)
    links = json.loads(twin.run("ip", "-json", "link").stdout)
    assert {link["ifname"] for link in links if link["operstate"] != "DOWN"} == {
        *("lo", "br0"),
        *twin.nodes,
    }
