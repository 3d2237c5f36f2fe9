"""1 + 1 nodes whose kubelets take settings from flags, drop-ins and a config of another path."""

import json
from contextlib import contextmanager

import pytest

from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

DEFAULTS = "/etc/default/kubelet"
DROP_IN = "/etc/kubernetes/kubelet.conf.d/20-pods.conf"
KUBESPRAYS = "/etc/kubernetes/kubelet-config.yaml"
HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3"])) as running:
        yield running


def configz(lab, node):
    answer = lab.run("kubectl", "get", "--raw", f"/api/v1/nodes/{node}/proxy/configz").stdout
    return json.loads(answer or "{}").get("kubeletconfig", {})


@contextmanager
def kubelet_with(lab, flags):
    def restart(text):
        lab.put("w1", DEFAULTS, f"KUBELET_EXTRA_ARGS={text}\n")
        lab.ssh("w1", "systemctl restart kubelet")
        wait_for(lambda: None if configz(lab, "w1") else "the kubelet of w1", seconds=60)

    restart(flags)
    yield
    restart("")


@pytest.mark.parametrize(
    ("flag", "source"),
    [("--max-pods=50", DEFAULTS), (f"--config-dir={DROP_IN.rpartition('/')[0]}", DROP_IN)],
    ids=["flag", "drop-in"],
)
def test_what_overrides_a_setting_is_named_and_nothing_changes(lab, flag, source):
    lab.put("w1", DROP_IN, f"{HEADER}maxPods: 50\n")
    with kubelet_with(lab, flag):
        before = real.fingerprint(lab)
        said = kubehop(lab, "config", "set", "kubelet.maxPods=200", "--yes", exits=3).stderr
        assert source in said
        assert real.fingerprint(lab) == before
        assert source in kubehop(lab, "drift").stdout


def test_renewal_covers_a_kubelets_own_certificate_and_pods_that_mount_a_kubeconfig(lab):
    def served():
        listed = as_json(lab, "certs", "status")["certificates"]
        return {each["node"]: each for each in listed if each["name"] == "served by the kubelet"}

    def logins():
        return lab.ssh("cp1", "cat /var/log/vip/logins", check=False).split("\n")[:-1]

    mounts = {"login": "/etc/kubernetes/admin.conf", "log": "/var/log/vip"}
    container = {
        "name": "kube-vip",
        "image": BUSYBOX_IMAGE,
        "command": [
            "sh",
            "-c",
            "sha256sum </login >>/log/logins; trap exit TERM; sleep 9999 & wait",
        ],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in mounts],
    }
    volumes = [{"name": name, "hostPath": {"path": path}} for name, path in mounts.items()]
    spec = {"hostNetwork": True, "containers": [container], "volumes": volumes}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip"}, "spec": spec}
    lab.put("cp1", "/var/log/vip/", "")
    lab.put("cp1", f"{layout.MANIFESTS}/vip.yaml", json.dumps(pod))
    wait_for(lambda: None if logins() else "the static pod", seconds=90)

    before = served()
    kubehop(lab, "certs", "renew", "--yes")
    assert logins()[-1] == lab.ssh("cp1", "sha256sum </etc/kubernetes/admin.conf").strip()
    for node, certificate in served().items():
        assert certificate["renewal"] == "kubehop"
        assert certificate["expires"] > before[node]["expires"]
    assert set(before) == {"cp1", "w1"}


def test_a_config_of_another_path_is_changed_and_carried_through_an_upgrade(lab):
    lab.ssh(
        "w1", f"cp {layout.KUBELET_CONFIG} {KUBESPRAYS}; echo 'podPidsLimit: 999' >>{KUBESPRAYS}"
    )
    with kubelet_with(lab, f"--config={KUBESPRAYS}"):
        kubehop(lab, "config", "set", "kubelet.maxPods=201", "--yes")
        assert configz(lab, "w1")["maxPods"] == 201
        assert [edit["label"] for edit in as_json(lab, "drift", exits=1)["edits"]] == [
            "podPidsLimit"
        ]
        kubehop(lab, "upgrade", "apply", "1.32.3", "--yes")
        assert (configz(lab, "w1")["maxPods"], configz(lab, "w1")["podPidsLimit"]) == (201, 999)
