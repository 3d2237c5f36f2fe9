"""1 + 1 nodes: what was made by hand outlasts a rollback, and a kill while kubeadm uploads."""

import json

import pytest

from kubehop import yamlio
from kubehop.lab.cluster import Spec
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.faults.mishaps import started
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

NAME, OTHER_NAME = "by-hand.example", "by-setting.example"
TICKET = "# do not remove, see ticket"
STORED = {layout.KUBEADM_CONFIG: "ClusterConfiguration", layout.SHARED_KUBELET_CONFIG: "kubelet"}


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3"])) as running:
        yield running


def add_name_by_hand(lab):
    names = ",".join([NAME, *real.stored_config(lab)["controlPlaneEndpoint"].split(":")[:1]])
    lab.ssh(
        "cp1",
        "rm /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/pki/apiserver.key && "
        "kubeadm init phase certs apiserver --kubernetes-version=1.31.4 "
        f"--apiserver-advertise-address={lab.advertise_address('cp1')} "
        f"--apiserver-cert-extra-sans={names}",
    )
    wait_for(lambda: None if real.serves_name(lab, "cp1", NAME) else NAME, seconds=120)


def test_a_rollback_keeps_a_certificate_name_that_was_there_before(lab):
    add_name_by_hand(lab)
    listed = real.stored_config(lab).get("apiServer", {}).get("certSANs", [])
    names = json.dumps([*listed, NAME, OTHER_NAME])
    kubehop(lab, "config", "set", f"apiServer.certSANs={names}", "--yes")
    assert real.serves_name(lab, "cp1", OTHER_NAME)

    kubehop(lab, "config", "rollback", "--yes")
    assert not real.serves_name(lab, "cp1", OTHER_NAME)
    assert real.serves_name(lab, "cp1", NAME)


def stored(lab, key):
    return real.get(lab, key)["data"][STORED[key]]


def test_a_kill_after_kubeadms_upload_loses_no_comment_and_no_empty_value(lab):
    kubehop(lab, "config", "set", "kubelet.enforceNodeAllocatable=[]", "--yes")
    for key, entry in STORED.items():
        text = stored(lab, key).replace("\nkind:", f"\n{TICKET}\nkind:")
        patch = json.dumps({"data": {entry: text}})
        lab.kubectl("patch", real.SYSTEM, key, "--type=merge", "--patch", patch)

    def kubeadm_started():
        return None if real.pid(lab, "cp1", "kubeadm") else "kubeadm to start"

    def uploaded():
        return "kubeadm's upload" if any(TICKET in stored(lab, key) for key in STORED) else None

    with started(lab, "upgrade", "apply", "1.32.3", "--yes") as run:
        run.reach("cp1: running kubeadm upgrade apply")
        wait_for(kubeadm_started, seconds=60)
    wait_for(uploaded, seconds=120)

    kubehop(lab, "upgrade", "apply", "1.32.3", "--yes")
    for key in STORED:
        assert f"\n{TICKET}\nkind:" in stored(lab, key)
    kubelet = yamlio.load(stored(lab, layout.SHARED_KUBELET_CONFIG), "stored")
    assert kubelet.get("enforceNodeAllocatable") == []
    assert "kubehop-repairs" not in lab.kubectl("get", real.SYSTEM, "configmaps")
