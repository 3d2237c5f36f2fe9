"""A change of settings that is cut off is seen, and can be finished or taken back."""

import json
from pathlib import Path

import pytest

from kubehop.config.settings import changes
from kubehop.files.saved import load_snapshot, save
from kubehop.goals.certs.planning import plan_renewal
from kubehop.model import layout
from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.plan.settings.history import settings_of
from tests.plan.example import blocking, cluster, node_of, planned, with_object, with_stored
from tests.settings.bench import PLANES

pytestmark = pytest.mark.real

SET = "set scheduler.extraArgs.v=4"
BEGUN = Path(__file__).parents[1] / "golden/format-1/history-begun.json"


def titles(kubehop):
    """Of the revisions, once no trace of an unfinished change is left."""
    assert kubehop("drift").code == 0
    assert "UnfinishedChange" not in kubehop("status").out
    return [each["title"] for each in kubehop("config history -o json").json["revisions"]]


def test_it_shows_everywhere_and_is_no_hand_edit(kubehop, bench, killed):
    killed(SET)
    assert sorted(bench.flag(SCHEDULER, "--v"), key=str) == ["4", None]
    for command in ("status", "drift", "config history"):
        said = " ".join(kubehop(command).out.split())
        assert "scheduler.extraArgs.v" in said, command
        assert "`kubehop config apply`" in said
        assert "`kubehop config rollback 0`" in said
    drift = kubehop("drift -o json")
    assert (drift.code, drift.json["edits"]) == (1, [])
    [begun] = kubehop("config history -o json").json["unfinished"]
    assert [change["new"] for change in begun["changes"]] == ["4"]
    adoption = kubehop("drift --adopt --yes")
    assert (adoption.code, "has not ended" in adoption.err) == (3, True)


@pytest.mark.parametrize(
    ("command", "after"),
    [("rollback", 0), ("rollback 0", 1), ("rollback", 3), ("unset scheduler.extraArgs.v", 1)],
)
def test_it_is_taken_back(kubehop, bench, config, killed, command, after):
    stored = settings_of(bench.now)
    killed(SET, after)
    said = config(command)
    assert "Nothing to do" not in said
    assert bench.flag(SCHEDULER, "--v") == [None, None]
    assert changes(stored, settings_of(bench.now)) == ()
    assert titles(kubehop) == []


@pytest.mark.parametrize(("command", "after"), [(SET, 1), ("apply", 1), ("apply", 3)])
def test_it_is_finished(kubehop, bench, config, killed, command, after):
    killed(SET, after)
    config(command)
    assert bench.flag(SCHEDULER, "--v") == ["4", "4"]
    assert titles(kubehop) == ["set"]
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == [None, None]


@pytest.mark.parametrize(
    "other",
    ["set kubelet.maxPods=200", "unset apiServer.extraArgs.v", "set kubelet.maxPods=9 -l a!=b"],
)
def test_an_unrelated_change_is_blocked(bench, config, killed, other):
    killed(SET)
    before = bench.now
    said = config(other, exits=3)
    assert "[UnfinishedChange]" in said
    assert "`kubehop config rollback 0`" in said
    assert bench.now == before


def test_another_value_takes_its_place_and_may_be_cut_off_too(kubehop, bench, config, killed):
    killed(SET, after=2)
    killed("set scheduler.extraArgs.v=5")
    assert sorted(bench.flag(SCHEDULER, "--v")) == ["4", "5"]
    assert kubehop("drift -o json").json["edits"] == []
    killed("rollback")
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == [None, None]
    assert titles(kubehop) == []


def test_a_rollback_past_it_undoes_earlier_changes_too(kubehop, bench, config, killed):
    config("set kubelet.maxPods=200")
    killed(SET)
    assert "`kubehop config rollback 1`" in config("rollback 2", exits=2)
    killed("rollback 0", after=2)
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == [None, None]
    assert bench.kubelets("maxPods") == [None] * 4
    assert titles(kubehop) == ["set", "rollback to 0"]


def test_what_a_flag_changes_besides_itself_goes_back_too(bench, config, killed):
    before = [bench.document(node, SCHEDULER) for node in PLANES]
    killed("set scheduler.extraArgs.bind-address=0.0.0.0")
    config("rollback")
    assert [bench.document(node, SCHEDULER) for node in PLANES] == before


def test_a_hand_edit_made_since_then_stays_one(kubehop, bench, config, killed):
    killed(SET)
    bench.add_flag("cp1", SCHEDULER, "--kube-api-qps=70")
    config("rollback")
    assert [edit["label"] for edit in kubehop("drift -o json").json["edits"]] == ["--kube-api-qps"]


@pytest.mark.parametrize("selector", ["", "-l !node-role.kubernetes.io/control-plane"])
@pytest.mark.parametrize("command", ["rollback", "apply"])
def test_kubelets(kubehop, bench, config, killed, selector, command):
    killed(f"set kubelet.maxPods=200 {selector}")
    assert bench.kubelets("maxPods") == [None, None, 200, None]
    assert kubehop("drift -o json").json["edits"] == []
    config(command)
    finished = [None, None, 200, 200] if selector else [200] * 4
    assert bench.kubelets("maxPods") == (finished if command == "apply" else [None] * 4)
    assert titles(kubehop) == (["set"] if command == "apply" else [])
    patched = [path for path in node_of(bench.now, "w1").machine.files if "patches" in path]
    assert bool(patched) == bool(selector and command == "apply")


def test_a_sent_file_goes_back_or_is_sent_again(kubehop, bench, config, killed):
    path = "/etc/kubernetes/files/audit-policy-file/policy.yaml"
    send = "set apiServer.extraArgs.audit-policy-file=@policy.yaml"
    Path("policy.yaml").write_text("first")
    config(send)
    Path("policy.yaml").write_text("second")
    killed(send)
    assert sorted(bench.files.values()) == ["first", "second"]
    config(SET, exits=3)
    config("rollback")
    assert list(bench.files.values()) == ["first", "first"]

    killed(send)
    assert f"config apply --file {path}=LOCAL_FILE" in config("apply", exits=3)
    config(f"apply --file {path}=policy.yaml")
    assert list(bench.files.values()) == ["second", "second"]
    killed("rollback")
    config("apply")
    assert list(bench.files.values()) == ["first", "first"]
    assert titles(kubehop) == ["set", "set", "rollback to 1"]
    assert bench.flag(APISERVER, "--audit-policy-file") == [path, path]


@pytest.mark.parametrize(("command", "count"), [("rollback", 0), ("apply", 2)])
def test_a_reissued_certificate(bench, config, killed, command, count):
    def serving():
        machines = (node_of(bench.now, node).machine for node in PLANES)
        return sum("api.example.invalid" in m.certificates["apiserver"].names for m in machines)

    killed("set apiServer.certSANs=[api.example.invalid]")
    assert serving() == 1
    config(command)
    assert serving() == count


@pytest.mark.parametrize(
    "setting", ["kubeProxy.ipvs.strictARP=true", "dns.imageTag=v1.99.0", "dns.imageTag=v1.9.0"]
)
def test_an_addon(kubehop, bench, config, killed, setting):
    def state():
        text = bench.now.data(layout.PROXY_CONFIG)["config.conf"]
        return "strictARP: true" in text, bench.image(layout.COREDNS)

    before = state()
    killed(f"set {setting}")
    assert state() != before
    assert kubehop("drift -o json").json["edits"] == []
    config("rollback")
    assert state() == before
    assert titles(kubehop) == []


@pytest.mark.parametrize(("command", "values"), [("rollback 1", {None}), ("apply", {"3s"})])
def test_one_that_the_first_release_stored(kubehop, bench, config, command, values):
    bench.now = with_object(bench.now, layout.HISTORY, json.loads(BEGUN.read_text()))
    bench.add_flag("cp1", SCHEDULER, "--leader-elect-retry-period=3s")
    assert kubehop("drift -o json").json["edits"] == []
    config(command)
    assert set(bench.flag(SCHEDULER, "--leader-elect-retry-period")) == values
    assert len(titles(kubehop)) == (2 if command == "apply" else 1)


def test_a_renewal_names_it_and_goes_on():
    snapshot = with_object(cluster(), layout.HISTORY, json.loads(BEGUN.read_text()))
    findings = plan_renewal(snapshot, waivers=()).findings
    assert [each.severity for each in findings if each.check == "UnfinishedChange"] == ["warning"]


def test_it_blocks_an_upgrade_but_not_a_hop_that_is_open(tmp_path):
    snapshot = with_object(cluster("cp2", "w2"), layout.HISTORY, json.loads(BEGUN.read_text()))
    assert blocking(planned(snapshot)) == {"UnfinishedChange"}
    save(tmp_path / "s.json", snapshot)
    [blocker] = planned(load_snapshot(tmp_path / "s.json")).blockers
    assert "scheduler.extraArgs.leader-elect-retry-period" in blocker.message
    half_upgraded = planned(with_stored(snapshot, kubernetesVersion="v1.32.3"))
    severities = {finding.check: finding.severity for finding in half_upgraded.findings}
    assert severities["UnfinishedChange"] == "warning"
