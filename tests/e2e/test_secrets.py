"""Secrets on a real node reach no output, and a saved plan still carries them to the node."""

import json
import re

import pytest

from kubehop import yamlio
from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.hand_edits import await_flag, edit_file
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import SYSTEM, as_json, kubehop

pytestmark = pytest.mark.e2e

SECRETS = {
    "a variable": "wq7Zk2planted",
    "an annotation": "hx4Tb9planted",
    "a comment": "mc5Rv1planted",
    "an environment file": "jd8Ln3planted",
    "another static pod": "pf6Ys0planted",
    "the Corefile": "vb3Gw7planted",
}


@pytest.fixture(scope="module")
def lab():
    with real.booted(Spec("1.31.4", 1, 1, upgrade_to=["1.32.3"])) as running:
        plant(running)
        yield running


def plant(lab):
    def change(pod):
        main = pod["spec"]["containers"][0]
        main["env"] = [{"name": "DB_PASS", "value": SECRETS["a variable"]}]
        main["command"] = [*(word for word in main["command"] if word != "--v=2"), "--v=2"]
        pod["metadata"]["annotations"] = {"example.com/login": SECRETS["an annotation"]}

    edit_file(lab, "cp1", layout.path_of(layout.SCHEDULER), change)
    await_flag(lab, "cp1", "--v=2")
    lines = f"# {SECRETS['a comment']}\nVAULT_ROLE={SECRETS['an environment file']}\n"
    lab.ssh("w1", "mkdir -p /etc/default && cat >>/etc/default/kubelet", stdin=lines)
    env = [{"name": "bgp_peerpass", "value": SECRETS["another static pod"]}]
    pause = re.search(r"[\w./-]+/pause:[\w.]+", lab.ssh("cp1", f"cat {layout.KUBELET_FLAGS}"))[0]
    vip = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "vip", "namespace": "kube-system"},
        "spec": {"hostNetwork": True, "containers": [{"name": "vip", "image": pause, "env": env}]},
    }
    lab.put("cp1", f"{layout.MANIFESTS}/vip.yaml", yamlio.dump(vip))
    # A snippet that nothing imports is never run, so CoreDNS needs no such plugin.
    corefile = real.get(lab, layout.COREFILE)["data"]["Corefile"]
    snippet = f"(unused) {{\n    route53 {SECRETS['the Corefile']}\n}}\n"
    patch = json.dumps({"data": {"Corefile": snippet + corefile}})
    lab.kubectl("patch", SYSTEM, layout.COREFILE, "--type=merge", "--patch", patch)
    real.settle(lab)


def leaks(lab, runs, folder):
    """Which secret is in which output. The key of the markers counts as one."""
    outputs = {f"command {number}": done.stdout + done.stderr for number, done in enumerate(runs)}
    files = [path for path in folder.iterdir() if path.is_file()] + list(folder.glob("*/*.log"))
    outputs |= {path.name: path.read_text() for path in files}
    secrets = SECRETS | {"the key": real.get(lab, "namespace/kube-public")["metadata"]["uid"]}
    return [(what, name) for what in secrets for name in outputs if secrets[what] in outputs[name]]


def test_looking_leaks_nothing_and_a_snapshot_has_the_same_ids(lab, tmp_path):
    snapshot = tmp_path / "snapshot.json"
    runs = [
        kubehop(lab, "snapshot", "1.32.3", "--out", snapshot),
        kubehop(lab, "drift", exits=1),
        kubehop(lab, "status", "-o", "json"),
    ]
    assert "DB_PASS" in runs[1].stdout
    assert leaks(lab, runs, tmp_path) == []
    offline = as_json(lab, "upgrade", "plan", "1.32.3", "--snapshot", snapshot)
    [ident] = [edit["id"] for edit in offline["edits"] if edit["label"] == "env DB_PASS"]
    assert ident in runs[1].stdout


def test_a_saved_plan_leaks_nothing_and_the_node_keeps_its_secret(lab, tmp_path):
    plan, hold = tmp_path / "plan.json", "--workers=hold"
    pages = ("--html", tmp_path / "plan.html", "--markdown", tmp_path / "plan.md")
    runs = [kubehop(lab, "upgrade", "plan", "1.32.3", hold, "--out", plan, *pages, "-o", "json")]
    assert leaks(lab, runs, tmp_path) == []
    records = ("--html", tmp_path / "run.html", "--record", tmp_path / "record.txt")
    backups = ("--backup-dir", tmp_path / "backups")
    runs.append(kubehop(lab, "upgrade", "apply", "--plan", plan, "--yes", *records, *backups))
    assert list(tmp_path.glob("backups/*.log"))
    assert leaks(lab, runs, tmp_path) == []
    main = real.manifest(lab, "cp1", layout.SCHEDULER)["spec"]["containers"][0]
    assert main["image"].endswith(":v1.32.3")
    assert {"name": "DB_PASS", "value": SECRETS["a variable"]} in main["env"]
    assert SECRETS["the Corefile"] in real.get(lab, layout.COREFILE)["data"]["Corefile"]
