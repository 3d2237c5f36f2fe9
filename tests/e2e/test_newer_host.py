"""1 + 1 nodes with containerd 2, sudo-rs and uutils, and with what years of edits leave behind."""

import json

import pytest

from kubehop.lab.build.catalog import BUSYBOX_IMAGE
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import add_flags, edit_file
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

OLD, NEW = "1.33.4", "1.34.3"
STATIC_POD = f"{layout.MANIFESTS}/courier.yaml"
HTTP_PORT = "--listen-client-http-urls=https://127.0.0.1:2382"
ETCDCTL = (
    "cd /etc/kubernetes/pki/etcd && etcdctl --endpoints=https://127.0.0.1:2379 --cacert=ca.crt "
    "--cert=healthcheck-client.crt --key=healthcheck-client.key --dial-timeout=60s "
    "--command-timeout=60s"
)


@pytest.fixture(scope="module")
def lab():
    spec = Spec(OLD, 1, 1, upgrade_to=[NEW], etcd_tag="3.5.21-0", bastion=True, newer_host=True)
    with real.booted(spec) as running:
        yield running


def run_courier(lab, **more):
    """Put a static pod on w1, and wait until that one runs."""
    before = real.pid(lab, "w1", "httpd")
    container = {"name": "courier", "image": BUSYBOX_IMAGE, "command": ["httpd", "-f"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1, **more}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "courier"}, "spec": spec}
    lab.put("w1", STATIC_POD, json.dumps(pod))
    wait_for(
        lambda: "the pod" if real.pid(lab, "w1", "httpd") in ("", before) else None, seconds=90
    )


def close_etcds_gateway(lab):
    edit_file(lab, "cp1", layout.path_of(layout.ETCD), add_flags(HTTP_PORT))
    wait_for(lambda: None if "2382" in lab.ssh("cp1", "ss -ltn") else "etcd's port", seconds=120)
    for user in ("root", "kube-apiserver-etcd-client", "kube-etcd-healthcheck-client"):
        lab.ssh("cp1", f"{ETCDCTL} user add {user} --no-password")
        lab.ssh("cp1", f"{ETCDCTL} user grant-role {user} root")
    lab.ssh("cp1", f"{ETCDCTL} auth enable")
    real.settle_api(lab)


def test_the_nodes_are_of_that_kind(lab):
    said = lab.ssh("w1", "containerd --version; sudo --version 2>&1; sync --version")
    print(said)
    assert (" 2." in said.splitlines()[0], "sudo-rs" in said, "uutils" in said) == (True,) * 3


def test_a_minor_and_a_restore(lab):
    run_courier(lab, serviceAccountName="default")
    lab.ssh("w1", f"printf 'maxPods: 60\\nmaxPods: 70\\n' >>{layout.KUBELET_CONFIG}")
    lab.ssh("w1", "systemctl restart kubelet")
    close_etcds_gateway(lab)

    findings = as_json(lab, "upgrade", "plan", NEW, exits=3)["findings"]
    assert [each["check"] for each in findings if each["severity"] == "blocker"] == [
        "StaticPodReference"
    ]
    assert "RepeatedKey" in {each["check"] for each in findings}

    # The real kubelet refuses the pod, so the swap is taken back.
    waived = kubehop(
        lab, "upgrade", "apply", NEW, "--waive", "StaticPodReference", "--yes", exits=5
    )
    assert "container courier ran before" in " ".join(waived.stderr.split())
    assert real.running_versions(lab)["w1", "kubelet"] == OLD
    wait_for(lambda: None if real.pid(lab, "w1", "httpd") else "the pod", seconds=90)

    run_courier(lab)
    kubehop(lab, "upgrade", "apply", NEW, "--yes")
    assert set(real.running_versions(lab).values()) == {NEW}
    assert real.pid(lab, "w1", "httpd")
    assert real.get(lab, "node/w1")["status"]["capacity"]["pods"] == "70"
    assert HTTP_PORT in real.argv(lab, "cp1", layout.ETCD)

    lab.kubectl("create", "configmap", "later")
    kubehop(lab, "backup", "restore", min((lab.folder / "backups").glob("2*/")), "--yes")
    assert set(real.running_versions(lab).values()) == {OLD}
    assert "later" not in lab.kubectl("get", "configmaps")
