"""1 + 2 nodes with the edits that upgrades are known to lose: a minor, a patch, then kubeadm."""

import base64
import json
import re

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise import hand_edits, workload
from kubehop.lab.exercise.hand_edits import add_flags, await_flag, edit_file
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import SYSTEM, as_json, kubehop

pytestmark = pytest.mark.e2e

ENCRYPTION = "--encryption-provider-config=/etc/kubernetes/pki/encryption.yaml"
PROVIDERS = f"""
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - aescbc: {{keys: [{{name: one, secret: {base64.b64encode(bytes(32)).decode()}}}]}}
  - identity: {{}}
"""
RESTORED = "/var/lib/etcd-restored"
LIVE_PROXY = {"name": "NO_PROXY", "value": "10.0.0.0/8"}
CUSTOM_ZONE = "example.invalid:53 {\n    whoami\n}\n"


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 2, upgrade_to=["1.32.2", "1.32.3", "1.33.4"])) as running:
        yield running


def edit_ids(lab):
    return {edit["label"]: edit["id"] for edit in as_json(lab, "drift", exits=1)["edits"]}


def blockers(lab, *args):
    findings = as_json(lab, "upgrade", "plan", "1.32.2", *args, exits=3)["findings"]
    return {each["check"] for each in findings if each["severity"] == "blocker"}


def test_make_the_edits(lab):
    def move_data(pod):
        volume = next(each for each in pod["spec"]["volumes"] if each["name"] == "etcd-data")
        volume["hostPath"]["path"] = RESTORED
        add_flags("--metrics=extensive")(pod)

    def encrypt(pod):
        add_flags(ENCRYPTION, hand_edits.ISSUER, "--oidc-client-id=kubernetes")(pod)
        pod["spec"]["containers"][0]["env"] = [LIVE_PROXY]

    corefile = real.get(lab, layout.COREFILE)["data"]["Corefile"] + CUSTOM_ZONE
    patch = json.dumps({"data": {"Corefile": corefile}})
    lab.kubectl("patch", SYSTEM, layout.COREFILE, "--type=merge", "--patch", patch)
    lab.kubectl("set", "resources", SYSTEM, layout.COREDNS, "--limits=memory=512Mi")
    edit_file(lab, "w1", layout.KUBELET_CONFIG, lambda config: config.update(maxPods=250))
    lab.ssh("w1", "systemctl restart kubelet")
    # kubeadm would copy this from the SSH session into the manifests.
    lab.ssh("cp1", "echo HTTPS_PROXY=http://proxy.invalid:3128 | tee -a /etc/environment")
    lab.ssh("cp1", "sed -i '1i export HTTPS_PROXY=http://proxy.invalid:3128' /root/.bashrc")
    assert "proxy.invalid" in lab.ssh("cp1", "env")
    lab.ssh("cp1", f"mv /var/lib/etcd {RESTORED} && cat >{ENCRYPTION.partition('=')[2]}", PROVIDERS)
    edit_file(lab, "cp1", layout.path_of(layout.APISERVER), encrypt)
    edit_file(lab, "cp1", layout.path_of(layout.ETCD), move_data)
    await_flag(lab, "cp1", "--metrics=extensive")
    await_flag(lab, "cp1", ENCRYPTION)
    real.settle(lab)
    workload.deploy(lab)
    lab.kubectl("create", "secret", "generic", "sealed", "--from-literal=word=swordfish")


def test_dropping_what_keeps_data_readable_is_refused(lab):
    """Without the stored data folder, and then with stale data in it."""
    ids = edit_ids(lab)
    assert blockers(lab, "--drop-edit", ids["volume etcd-data hostPath.path"]) == {"UnreadableData"}
    lab.ssh("cp1", f"cp -a {RESTORED} /var/lib/etcd")
    lab.kubectl("create", "configmap", "after-the-copy")
    drop = ("--drop-edit", ids["--encryption-provider-config"])
    assert blockers(lab, *drop) == {"UnreadableData"}
    assert blockers(lab, *drop, "--waive", "UnreadableData") == {"UnreadableData"}


def test_a_patch_that_replaces_the_command_is_refused(lab, tmp_path):
    patch = (
        "spec: {containers: [{name: etcd, command: [--listen-metrics-urls=http://0.0.0.0:2381]}]}"
    )
    (tmp_path / "etcd0+strategic.yaml").write_text(patch)
    assert "BrokenPatch" in blockers(lab, "--patches", tmp_path)


def test_a_flag_that_the_target_rejects_is_refused(lab, tmp_path):
    add = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--no-such-flag=1"}]
    (tmp_path / "kube-scheduler+json.json").write_text(json.dumps(add))
    assert blockers(lab, "--patches", tmp_path) == {"RejectedFlag"}


def test_a_swap_that_does_not_come_up_rolls_itself_back(lab, tmp_path):
    add = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--config=/missing"}]
    (tmp_path / "kube-scheduler+json.json").write_text(json.dumps(add))
    before = lab.ssh("cp1", "sha256sum /etc/kubernetes/manifests/*")
    assert blockers(lab, "--patches", tmp_path) == {"RejectedSetting"}
    options = ("--patches", tmp_path, "--waive=RejectedSetting", "--yes")
    done = kubehop(lab, "upgrade", "apply", "1.32.2", *options, exits=5)
    assert "cp1: rolled back, and healthy" in done.stderr
    assert "/missing" in done.stderr
    assert lab.ssh("cp1", "sha256sum /etc/kubernetes/manifests/*") == before
    assert set(real.running_versions(lab).values()) == {"1.31.4"}


def test_a_minor_with_a_patch_and_binaries_that_are_sent(lab, tmp_path):
    (tmp_path / "kube-scheduler+merge.yaml").write_text("metadata: {labels: {patched: 'yes'}}")
    lab.ssh("w2", "rm -r /var/lib/kubehop/bin")
    options = ("--patches", tmp_path, "--binaries", lab.binaries_dir)
    with workload.BudgetWatch(lab) as budget:
        done = kubehop(lab, "upgrade", "apply", "1.32.2", *options, "--yes", "-o", "json")
    assert ": draining" in done.stderr
    assert "the API is away" in " ".join(done.stderr.split())
    assert "+ label patched: yes  (patch)" in done.stderr
    assert "cp1: kubeadm 1.32.2 found the manifests equal" in done.stderr
    assert set(real.running_versions(lab).values()) == {"1.32.2"}
    assert budget.fewest >= workload.MIN_AVAILABLE
    real.assert_files_as_planned(lab, json.loads(done.stdout))


def test_a_patch_release_drains_nothing(lab):
    """Two workers hold three replicas, so one has more than the budget can spare. Those move."""

    def pods():
        names = "jsonpath={.items[*].metadata.name}"
        return set(lab.kubectl("get", "pods", "--selector=app=web", "-o", names).split())

    before = pods()
    with workload.BudgetWatch(lab) as budget:
        done = kubehop(lab, "upgrade", "apply", "1.32.3", "--yes", "-o", "json")
    assert "cp1: kubeadm 1.32.3 found the manifests equal" in done.stderr
    assert set(real.running_versions(lab).values()) == {"1.32.3"}
    assert ": draining" not in done.stderr
    moved = set(re.findall(r"moved default/(\S+), to keep its budget", done.stderr))
    assert before - moved, "a pod that its budget could spare was moved"
    assert before - moved <= pods()
    assert budget.fewest >= workload.MIN_AVAILABLE
    real.assert_files_as_planned(lab, json.loads(done.stdout))


def test_the_edits_outlived_both_hops(lab):
    assert ENCRYPTION in real.argv(lab, "cp1", layout.APISERVER)
    secret = lab.kubectl("get", "secret/sealed", "-o", "jsonpath={.data.word}")
    assert base64.b64decode(secret) == b"swordfish"
    assert lab.kubectl("get", "configmap/after-the-copy", "-o", "name")
    assert real.manifest(lab, "cp1", layout.SCHEDULER)["metadata"]["labels"]["patched"] == "yes"
    assert real.manifest(lab, "cp1", layout.APISERVER)["spec"]["containers"][0]["env"] == [
        LIVE_PROXY
    ]
    assert "proxy.invalid" not in lab.ssh("cp1", "cat /etc/kubernetes/manifests/*")
    assert "proxy.invalid" not in json.dumps(real.get(lab, layout.PROXY))
    capacities = [real.get(lab, f"node/{n}")["status"]["capacity"]["pods"] for n in ("w1", "w2")]
    assert capacities == ["250", "110"]
    assert "maxPods" not in real.get(lab, layout.SHARED_KUBELET_CONFIG)["data"]["kubelet"]


def test_coredns_moves_with_its_limit_and_its_corefile(lab):
    """1.33 is the first of these releases with another CoreDNS image."""
    plan = as_json(lab, "upgrade", "plan", "1.33.4")
    assert (layout.COREDNS, "image tag") in real.changed_labels(plan)
    assert layout.COREFILE not in {target for target, _ in real.changed_labels(plan)}
    only = ("--only-phases", "control-plane,addon/coredns")
    # Every rollout leaves a ReplicaSet behind. No watch outlives the only API server's restart.
    earlier = {each["metadata"]["uid"] for each in real.get(lab, "replicasets")["items"]}
    kubehop(lab, "upgrade", "apply", "1.33.4", *only, "--yes")
    added = [
        each["spec"]["template"]["spec"]
        for each in real.get(lab, "replicasets")["items"]
        if each["metadata"]["uid"] not in earlier
    ]
    [[coredns]] = [spec["containers"] for spec in added]
    assert coredns["image"].endswith(":v1.12.0")
    assert coredns["resources"]["limits"] == {"memory": "512Mi"}
    corefile = real.get(lab, layout.COREFILE)["data"]["Corefile"]
    assert corefile.endswith(CUSTOM_ZONE)
    assert corefile.count("disable denial") == 1  # What 1.32 changed was merged on that hop.


def test_a_later_run_finishes_the_hop(lab):
    kubehop(lab, "upgrade", "apply", "1.33.4", "--yes")
    assert set(real.running_versions(lab).values()) == {"1.33.4"}
    assert real.stored_config(lab)["kubernetesVersion"] == "v1.33.4"
    assert real.cordoned(lab) == []
