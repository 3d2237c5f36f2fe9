from pathlib import Path

import pytest

from kubehop.files.saved import load_plan
from kubehop.lab import prerequisites
from tests.cli.inputs import CONFIG, NEW, NODES, OLD


def test_phases(kubehop):
    assert "\n  addon/kube-proxy " in kubehop("upgrade phases").out
    assert all(phase["help"] for phase in kubehop("upgrade phases -o json").json)


def test_route(kubehop):
    steps = kubehop("upgrade route v1.34.3 --via 1.32.3 -o json --nodes", NODES).json["steps"]
    assert [(step["kind"], step["to"]) for step in steps] == [
        ("control-plane", "1.32.3"),
        ("control-plane", "1.33"),
        ("control-plane", "1.34.3"),
        ("workers", "1.34.3"),
    ]


def test_plan_shows_and_saves(kubehop):
    ran = kubehop("upgrade plan 1.32 --snapshot s.json --out plan.json")
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.startswith("Upgrade to 1.32.3\n")
    assert "- w2: drain, restart the kubelet, uncordon" in ran.out
    assert str(load_plan(Path("plan.json")).hops[0].version) == "1.32.3"


def test_a_blocked_plan_exits_3(kubehop):
    ran = kubehop("upgrade plan 1.32.3 --snapshot s.json --skip-phases preflight -o json")
    assert (ran.code, ran.json["findings"][0]["check"]) == (3, "PhaseSelection")


def test_upgrade_diff_in_each_form(kubehop):
    line = "upgrade diff 1.32.3 --snapshot s.json"
    text, unified, data = kubehop(line), kubehop(line, "--unified"), kubehop(line, "-o", "json")
    assert text.code == unified.code == data.code == 1
    assert "~ image tag: 3.5.15-0 -> 3.5.16-0  (new release)" in text.out
    assert unified.out.startswith("--- a/cp2/etcd\n+++ b/cp2/etcd\n@@")
    assert data.json["hops"][0]["diffs"][0]["changes"][0]["new"] == "3.5.16-0"
    assert kubehop("upgrade diff 1.31.4 --snapshot s.json") == (0, "", "")


def test_diff_of_two_files(kubehop):
    assert kubehop("diff", OLD, OLD) == (0, "", "")
    ran = kubehop("diff", OLD, NEW)
    assert ran.code == 1
    assert "~ image tag: v1.31.4 -> v1.32.3" in ran.out
    assert kubehop("diff -u", OLD, NEW).out.startswith(f"--- {OLD}\n")
    assert kubehop("diff -o json", OLD, NEW).json["documents"][0]["kind"] == "Pod"


def test_validate_and_migrate(kubehop):
    Path("old.yaml").write_text(CONFIG + "apiServer:\n  extraArgs: {v: '2'}\n")
    assert kubehop("config validate old.yaml").code == 0
    Path("new.yaml").write_text(migrated := kubehop("config migrate old.yaml").out)
    assert "kubeadm.k8s.io/v1beta4" in migrated
    assert "- name: v\n" in migrated
    assert kubehop("diff old.yaml new.yaml").code == 0


def test_validate_takes_a_release(kubehop):
    Path("old.yaml").write_text(CONFIG + "featureGates: {EtcdLearnerMode: true}\n")
    assert kubehop("config validate old.yaml --release 1.32").code == 0
    ran = kubehop("config validate old.yaml --release v1.33.4")
    assert ran.code == 2
    assert "is gone from kubeadm 1.33" in " ".join(ran.err.split())


@pytest.mark.parametrize("command", ["validate", "migrate"])
def test_a_mistyped_config_gets_its_line_and_a_suggestion(kubehop, command):
    Path("old.yaml").write_text(CONFIG + "apiSever: {}\n")
    ran = kubehop("config", command, "old.yaml")
    assert (ran.code, ran.out) == (2, "")
    assert "line 3" in ran.err
    assert "apiServer" in ran.err


def test_the_demo_shows_a_recorded_plan_where_no_lab_can_boot(kubehop, monkeypatch):
    monkeypatch.setattr(prerequisites, "obstacles", lambda: ["It needs root."])
    monkeypatch.setattr("kubehop.cli.commands.labs.demo._upgrade_a_lab", pytest.fail)
    ran = kubehop("demo")
    assert ran.code == 0
    assert ran.out.index("It needs root.") < ran.out.index("RECORDED") < ran.out.index("--oidc")
