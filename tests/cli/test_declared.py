import io
import json
import re
from pathlib import Path

import pytest

from kubehop.config.settings import lookup
from kubehop.files.declaration import read_declaration
from kubehop.plan.settings.history import settings_of
from tests.plan.example import cluster
from tests.real_api import write_kubeconfig

ROOT = Path(__file__).parents[2]
POOLS = "pools:\n- {name: a, selector: pool=a, policy: external}\n- {name: b, selector: pool=b}\n"


def test_every_mistake_is_reported_at_once_with_its_line(kubehop):
    Path("c.yaml").write_text(
        "version: 1.x\n"
        "poolz: []\n"
        "pools:\n"
        "- {name: a, selector: 'x in', policy: cattle}\n"
        "- {name: a, selector: y, replace: ./go.sh}\n"
        "settings:\n"
        "  kubelet.maxPod: 1\n"
        "skips: [addons/proxy]\n"
    )
    ran = kubehop("reconcile c.yaml")
    assert ran.code == 2
    assert re.findall(r"c\.yaml, line (\d)", ran.err) == list("12445578")
    for hint in ("Did you mean", "maxPods", "addon/kube-proxy", "a second pool"):
        assert hint in ran.err


def test_values_keep_their_spelling(tmp_path):
    (tmp_path / "c.yaml").write_bytes(
        b"\xef\xbb\xbfversion: 1.30\r\nsettings:\r\n  kubelet.maxPods: 200 # many\r\n"
        b"  apiServer.extraArgs.profiling: false\r\n  apiServer.certSANs: [a, b]\r\n"
        b"  kubelet.evictionHard: null\r\n"
    )
    declared = read_declaration(tmp_path / "c.yaml")
    settings = declared.applied_to(settings_of(cluster("cp1")))
    keys = ("kubelet.maxPods", "apiServer.extraArgs.profiling", "apiServer.certSANs")
    assert declared.version == "1.30"
    assert [lookup(settings, key) for key in keys] == [200, "false", ["a", "b"]]
    assert lookup(settings, "kubelet.evictionHard") is None


def test_the_published_schema_and_the_examples_are_current(kubehop, tmp_path):
    published = json.loads((ROOT / "docs/cluster.schema.json").read_text())
    assert kubehop("reconcile --schema").json == published
    documented = (ROOT / "docs/pools.md").read_text().split("```yaml\n")[1].partition("```")[0]
    (tmp_path / "c.yaml").write_text(documented)
    for path in (tmp_path / "c.yaml", ROOT / "examples/terraform/cluster.yaml"):
        assert len(read_declaration(path).pools) == 2


def test_with_no_cluster_pools_fails_and_leaves_the_file(kubehop):
    Path("c.yaml").write_text(POOLS)
    Path("v.json").write_text("old")
    ran = kubehop("pools c.yaml --tfvars v.json")
    assert (ran.code, ran.out, Path("v.json").read_text()) == (2, "", "old")


def test_a_new_cluster_needs_its_option(kubehop, monkeypatch):
    Path("c.yaml").write_text(POOLS)
    assert kubehop("pools c.yaml --tfvars v.json --new-cluster 1.33.4").code == 0
    versions = {"kubelet": "1.33.4", "kubeadm": "1.33.4"}
    assert json.loads(Path("v.json").read_text()) == {
        "kubehop_pools": {"a": versions, "b": versions}
    }
    monkeypatch.setattr("sys.stdin", io.StringIO('{"cluster": "c.yaml", "new_cluster": "1.33.4"}'))
    assert kubehop("pools --terraform").json["b.kubelet"] == "1.33.4"


def test_a_kubeconfig_that_is_not_written_yet_is_a_new_cluster(kubehop):
    ran = kubehop("pools --new-cluster 1.33.4 --kubeconfig later/admin.conf --context new")
    assert (ran.code, "1.33.4" in ran.out) == (0, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--kubeconfig good --context tset", "has no context 'tset'"),
        ("--kubeconfig garbled", "garbled"),
        ("--kubeconfig .", "Cannot read"),
    ],
)
def test_a_faulty_kubeconfig_is_no_new_cluster(kubehop, options, cause):
    write_kubeconfig(Path("good"), {"server": "https://127.0.0.1:1"}, {"token": "a"})
    Path("garbled").write_text("clusters: [")
    Path("v.json").write_text("old")
    ran = kubehop(f"pools --new-cluster 1.33.4 --tfvars v.json {options}")
    assert (ran.code, ran.out, Path("v.json").read_text()) == (2, "", "old")
    assert cause in ran.err


@pytest.mark.parametrize("query", ["[1]", '{"kubeconfig": 1}', '{"clusters": "c.yaml"}'])
def test_a_bad_query_is_an_input_error(kubehop, monkeypatch, query):
    monkeypatch.setattr("sys.stdin", io.StringIO(query))
    ran = kubehop("pools --terraform")
    assert (ran.code, ran.out) == (2, "")
    assert "The query" in ran.err


def test_watching_needs_yes(kubehop):
    Path("c.yaml").write_text(POOLS)
    assert "--yes" in kubehop("reconcile c.yaml --watch").err
