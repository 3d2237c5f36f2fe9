"""1 + 1 nodes: a restore after a key was replaced, and one that takes a worker's kubelet back."""

import base64
import json

import pytest

from kubehop import yamlio
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import edit_file
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

OLD, NEW = "1.31.4", "1.32.3"
KEYS, POLICY = "/etc/enc/enc.yaml", "/etc/enc/audit.yaml"
AUDIT = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n"
NEW_GATE = "KubeletCrashLoopBackOffMax"  # 1.32 added it.


def encryption(name, letter):
    key = {"name": name, "secret": base64.b64encode(letter.encode() * 32).decode()}
    providers = [{"aescbc": {"keys": [key]}}, {"identity": {}}]
    kind = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return yamlio.dump(kind | {"resources": [{"resources": ["secrets"], "providers": providers}]})


@pytest.fixture(scope="module")
def lab():
    server = {
        "extraArgs": {"encryption-provider-config": KEYS, "audit-policy-file": POLICY},
        "extraVolumes": [
            {"name": "enc", "hostPath": "/etc/enc", "mountPath": "/etc/enc", "readOnly": True}
        ],
    }
    files = {KEYS: encryption("old", "a"), POLICY: AUDIT}
    spec = Spec(OLD, 1, 1, upgrade_to=[NEW], cluster_config={"apiServer": server}, files=files)
    with real.booted(spec) as running:
        yield running


def await_worker(lab, version, pods):
    def pending():
        config = lab.run("kubectl", "get", "--raw", "/api/v1/nodes/w1/proxy/configz")
        if config.returncode or json.loads(config.stdout)["kubeletconfig"]["maxPods"] != pods:
            return f"w1's kubelet to run with {pods} pods"
        reported = real.get(lab, "node/w1")["status"]["nodeInfo"]["kubeletVersion"]
        return None if reported == f"v{version}" else f"w1 to report {version}"

    wait_for(pending, seconds=90)


def test_a_replaced_key_and_a_lost_policy_come_back(lab):
    lab.kubectl("create", "secret", "generic", "sealed", "--from-literal=word=swordfish")
    folder = as_json(lab, "backup", "create")["folder"]
    lab.put("cp1", KEYS, encryption("new", "b"))
    lab.ssh("cp1", f"rm {POLICY}")

    kubehop(lab, "backup", "restore", folder, "--yes")
    secret = lab.kubectl("get", "secret/sealed", "-o", "jsonpath={.data.word}")
    assert base64.b64decode(secret) == b"swordfish"
    assert lab.ssh("cp1", f"cat {POLICY}").strip() == AUDIT.strip()
    kept = lab.ssh("cp1", f"cat {layout.HOME}/restore/*{KEYS}")
    assert kept.strip() == encryption("new", "b").strip()


def test_a_worker_goes_back_with_its_edits_and_without_a_newer_gate(lab):
    real.settle(lab)
    folder = as_json(lab, "backup", "create")["folder"]
    # Only the worker needs to be newer than the backup, and by hand that takes seconds.
    url = f"{lab.binaries_url}/release/v{NEW}/bin/linux/amd64/kubelet"
    lab.ssh("w1", f"curl -sSfo /tmp/kubelet {url} && install /tmp/kubelet /usr/bin/kubelet")
    edits = {"maxPods": 250, "featureGates": {NEW_GATE: True}}
    edit_file(lab, "w1", layout.KUBELET_CONFIG, lambda config: config.update(edits))
    flags = f"--feature-gates={NEW_GATE}=true --max-open-files=999999"
    lab.put("w1", "/etc/default/kubelet", f'KUBELET_EXTRA_ARGS="{flags}"\n')
    lab.ssh("w1", "systemctl restart kubelet")
    wait_for(lambda: None if real.pid(lab, "w1", "kubelet") else "w1's kubelet", seconds=30)

    done = kubehop(lab, "backup", "restore", folder, "--yes")
    assert f"featureGates.{NEW_GATE}" in done.stdout
    await_worker(lab, OLD, pods=250)
    assert real.running_versions(lab)["w1", "kubelet"] == OLD
    assert "--max-open-files=999999" in real.argv(lab, "w1", "kubelet")
