"""1 + 1 nodes, two minors in one run: a rewrite loses nothing, and makes no new edit."""

import json

import pytest

from kubehop import yamlio
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import await_flag
from kubehop.lab.shell import wait_for
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import as_json, kubehop

pytestmark = pytest.mark.e2e

SCHEDULER = layout.path_of(layout.SCHEDULER)
FLAG = "--authentication-token-webhook-cache-ttl=90s"
TICKET = "# do not remove, see ticket"
BIG_NODE = "# this node is big"
STORED = {layout.KUBEADM_CONFIG: "ClusterConfiguration", layout.SHARED_KUBELET_CONFIG: "kubelet"}


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3", "1.33.4"])) as running:
        yield running


def read(lab, node, path):
    return lab.ssh(node, f"cat {path}")


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def loaded(lab, node):
    """What the running kubelet says of its configuration. It leaves empty values out."""
    answer = lab.kubectl("get", "--raw", f"/api/v1/nodes/{node}/proxy/configz")
    return json.loads(answer)["kubeletconfig"]


def stored_kubelet(lab):
    return yamlio.load(real.get(lab, layout.SHARED_KUBELET_CONFIG)["data"]["kubelet"], "stored")


def edit_ids(lab):
    return {edit["label"]: edit["id"] for edit in as_json(lab, "drift", exits=1)["edits"]}


def edit_scheduler(lab):
    text = read(lab, "cp1", SCHEDULER) + "\n"
    first, volumes = "    - kube-scheduler\n", "  volumes:\n"
    text = replaced(text, first, f"{first}    {TICKET}\n    - {FLAG}\n")
    text = replaced(text, volumes, f"{volumes}  - name: extra\n    hostPath: {{path: /var/log}}\n")
    lab.put("cp1", SCHEDULER, replaced(text, "cpu: 100m", "cpu: 0.2"))
    await_flag(lab, "cp1", FLAG)


def edit_workers_kubelet(lab):
    config = yamlio.load(read(lab, "w1", layout.KUBELET_CONFIG), "w1") | {"evictionHard": {}}
    lab.put("w1", layout.KUBELET_CONFIG, f"{yamlio.dump(config)}maxPods: 250  {BIG_NODE}\n")
    lab.ssh("w1", "systemctl restart kubelet")

    def pending():
        pods = real.get(lab, "node/w1")["status"]["capacity"]["pods"]
        return None if pods == "250" else "w1's kubelet to start"

    wait_for(pending, seconds=120)


def comment_stored(lab):
    for key, entry in STORED.items():
        text = replaced(real.get(lab, key)["data"][entry], "\nkind:", f"\n{TICKET}\nkind:")
        patch = json.dumps({"data": {entry: text}})
        lab.kubectl("patch", real.SYSTEM, key, "--type=merge", "--patch", patch)


@pytest.fixture(scope="module")
def upgraded(lab):
    """The edits' IDs from before, and how the run ended. Each test judges one thing."""
    edit_scheduler(lab)
    edit_workers_kubelet(lab)
    comment_stored(lab)
    real.settle(lab)
    # The second value rewrites every kubelet's config, whatever becomes of the first.
    settings = ("kubelet.enforceNodeAllocatable=[]", "kubelet.containerLogMaxFiles=7")
    kubehop(lab, "config", "set", *settings, "--yes")
    before = edit_ids(lab)
    words = real.command(lab, "upgrade", "apply", "1.33.4", "--via", "1.32.3", "--yes")
    done = lab.run(*words, stdin="", timeout=1500)
    print(done.stdout, done.stderr)
    return before, done


def test_two_minors_take_one_run(lab, upgraded):
    _, done = upgraded
    assert done.returncode == 0, done.stderr[-3000:]
    assert set(real.running_versions(lab).values()) == {"1.33.4"}
    for version in ("1.32.3", "1.33.4"):
        assert f"cp1: kubeadm {version} found the manifests equal" in done.stderr


def test_the_edits_keep_their_ids(lab, upgraded):
    before, _ = upgraded
    assert {"volume extra", "resources.requests.cpu"} <= set(before)
    assert edit_ids(lab) == before


def test_a_manifests_comment_stands_at_its_flag(lab, upgraded):
    text = read(lab, "cp1", SCHEDULER)
    assert "kube-scheduler:v1.31.4" not in text
    assert f"    {TICKET}\n    - {FLAG}\n" in text
    assert FLAG in real.argv(lab, "cp1", layout.SCHEDULER)


def test_a_kubelet_configs_comment_stands_at_its_setting(lab, upgraded):
    text = read(lab, "w1", layout.KUBELET_CONFIG)
    assert "containerLogMaxFiles: 7" in text
    assert f"maxPods: 250  {BIG_NODE}" in text.splitlines()


def test_the_comments_of_kubeadms_config_maps_stay(lab, upgraded):
    for key, entry in STORED.items():
        assert f"\n{TICKET}\nkind:" in real.get(lab, key)["data"][entry]


def test_no_hard_eviction_stays_on_the_worker(lab, upgraded):
    assert yamlio.load(read(lab, "w1", layout.KUBELET_CONFIG), "w1").get("evictionHard") == {}
    assert not loaded(lab, "w1").get("evictionHard")
    assert loaded(lab, "cp1")["evictionHard"]


def test_an_empty_setting_stays_stored_and_in_effect(lab, upgraded):
    assert stored_kubelet(lab).get("enforceNodeAllocatable") == []
    for node in lab.nodes:
        assert not loaded(lab, node).get("enforceNodeAllocatable")
