"""What comes from nodes is data, secrets stay in, and a damaged file is only an error."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from kubehop.files.saved import save
from kubehop.model import layout
from kubehop.model.cluster.snapshot import BinaryAnswers
from kubehop.model.layout import APISERVER
from kubehop.model.value import to_json
from tests.plan.example import NEW, cluster, edited, node_of, planned, with_file, with_flags

ONE = cluster("cp2")
PATH = layout.path_of(APISERVER)


def everything_said(kubehop, snapshot, *options):
    Path("s.json").write_bytes(to_json(snapshot))
    for name, each in (("a.yaml", ONE), ("b.yaml", snapshot)):
        Path(name).write_text(node_of(each, "cp2").text(PATH))
    offline = " ".join(["1.32.3 --snapshot s.json", *options])
    lines = [f"upgrade plan {offline} --out plan.json", f"upgrade diff {offline} --unified"]
    lines += [f"upgrade plan {offline} -o json"]
    lines += [f"diff a.yaml b.yaml {form}" for form in ("", "--unified", "-o json")]
    runs = [kubehop(line) for line in lines]
    assert all(ran.code != 2 and ran.out for ran in runs)
    save(Path("saved.json"), snapshot)
    saved = [Path(name).read_text() for name in ("plan.json", "saved.json")]
    return [*(ran.out + ran.err for ran in runs), *saved]


def test_a_nodes_file_cannot_drive_the_terminal(kubehop):
    snapshot = with_flags(
        ONE, "cp2", APISERVER, r'"--oidc-client-id=\e[2J\e]0;title\a\x9b31m\r[red]seen"'
    )
    snapshot = with_flags(snapshot, "cp2", APISERVER, r'"--x\e[2J=1"')
    stray = f"{layout.MANIFESTS}/\x1b[2J.yaml"
    said = everything_said(kubehop, with_file(snapshot, "cp2", stray, "metadata: {name: etcd}"))
    assert "[red]seen" in said[0]
    assert [re.findall(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text) for text in said] == [[]] * len(said)


def test_a_secret_is_in_no_output_and_no_saved_file(kubehop):
    snapshot = with_flags(ONE, "cp2", APISERVER, "--oidc-client-secret=hunter2")
    snapshot = edited(snapshot, "cp2", APISERVER, "servers=https://", "servers=https://u:hunter2@")
    complaint = 'invalid argument "https://u:hunter2@a" for "--oidc-client-secret" flag'
    proof = BinaryAnswers(rejected={APISERVER: {"--oidc-client-secret": complaint}})
    snapshot = replace(snapshot, proofs={NEW: proof})
    Path("s.json").write_bytes(to_json(snapshot))
    edits = kubehop("upgrade plan 1.32.3 --snapshot s.json -o json").json["edits"]
    ident = next(edit["id"] for edit in edits if edit["label"] == "--etcd-servers")
    said = everything_said(kubehop, snapshot, "--drop-edit", ident)
    assert all(word in said[0] for word in ("UnreadableData", "EditConflict", "redacted-"))
    assert ["hunter2" in text for text in said] == [False] * len(said)


def setting(path, value):
    def mangle(text):
        document = holder = json.loads(text)
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = value
        return json.dumps(document)

    return mangle


DAMAGE = {
    "empty": lambda text: "",
    "truncated": lambda text: text[: len(text) // 2],
    "a list": lambda text: f"[{text}]",
    "another kind": lambda text: '{"format": 1}',
    "newer": setting(["format"], 3),
    "no version": lambda text: text.replace('"1.32.3"', '"soon"'),
}
SNAPSHOT_DAMAGE = {
    "no nodes": setting(["nodes"], []),
    "no control plane": setting(["nodes", 0, "controlPlane"], False),
    "no API server": setting(["nodes", 0, "apiserver"], None),
    "a node twice": setting(["nodes", 1, "name"], "cp2"),
    "no metadata": setting(["objects", layout.PROXY, "metadata"], None),
    "no spec": setting(["objects", layout.COREDNS, "spec"], "gone"),
    "no containers": setting(["objects", layout.PROXY, "spec", "template", "spec"], []),
    "no text": setting(["objects", layout.KUBEADM_CONFIG, "data", "ClusterConfiguration"], 1),
    "no YAML": setting(["nodes", 0, "machine", "files", PATH, "text"], "a: ["),
    "no such check": setting(["obstacles"], [{"node": "w2", "pod": "a/b", "check": "Odd"}]),
}


@pytest.mark.parametrize("damage", DAMAGE | SNAPSHOT_DAMAGE)
def test_a_damaged_snapshot_exits_2(kubehop, damage):
    Path("s.json").write_text((DAMAGE | SNAPSHOT_DAMAGE)[damage](Path("s.json").read_text()))
    ran = kubehop("upgrade plan 1.32.3 --snapshot s.json")
    assert (ran.code, ran.out) == (2, "")
    assert ("newer kubehop" in ran.err) == (damage == "newer")


@pytest.fixture(scope="module")
def plan_text():
    return to_json(planned(ONE)).decode()


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_plan_exits_2(kubehop, plan_text, damage):
    Path("plan.json").write_text(DAMAGE[damage](plan_text))
    ran = kubehop("upgrade apply --plan plan.json")
    assert ran.code == 2
    assert ran.err.startswith("kubehop: error: plan.json ")
