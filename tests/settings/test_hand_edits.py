"""A setting replaces the hand edit that stands in its place, and a rollback brings that back."""

import json

import pytest

from kubehop.model import layout
from kubehop.model.layout import APISERVER, KUBELET, SCHEDULER
from tests.plan.example import with_file
from tests.settings.bench import PLANES

pytestmark = pytest.mark.real

V = "scheduler.extraArgs.v"


def mount(name, path, **more):
    def change(pod):
        host = {"path": path, "type": "DirectoryOrCreate"}
        pod["spec"]["volumes"].append({"name": name, "hostPath": host})
        entry = {"name": name, "mountPath": path, **more}
        pod["spec"]["containers"][0]["volumeMounts"].append(entry)

    return change


def edits(kubehop):
    listed = kubehop("drift -o json").json["edits"]
    return sorted((edit["label"], edit["nodes"], edit["live"]) for edit in listed)


@pytest.mark.parametrize(
    ("command", "values"),
    [(f"set {V}=4", ["4", "4"]), (f"set {V}=9", ["9", "9"]), (f"unset {V}", [None, None])],
)
def test_a_flag(kubehop, bench, config, command, values):
    bench.add_flag("cp1", SCHEDULER, "--v=9")
    bench.add_flag("cp1", SCHEDULER, "--kube-api-qps=70")
    before = edits(kubehop)
    said = config(command)
    assert bench.flag(SCHEDULER, "--v") == values
    assert "Hand edits that go" in said
    assert edits(kubehop) == [("--kube-api-qps", ["cp1"], "70")]
    config("rollback")
    assert edits(kubehop) == before
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == values


def test_a_value_that_is_stored_already(bench, config):
    config(f"set {V}=4")
    bench.add_flag("cp2", SCHEDULER, "--v=9")
    config(f"set {V}=4")
    assert bench.flag(SCHEDULER, "--v") == ["4", "4"]
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == ["4", "9"]


@pytest.mark.parametrize(
    "command",
    ["set scheduler.extraArgs.leader-elect=true", "unset scheduler.extraArgs.leader-elect"],
)
def test_a_value_that_is_kubeadms_own(bench, config, command):
    bench.edit(
        "cp1",
        SCHEDULER,
        lambda pod: pod["spec"]["containers"][0]["command"].remove("--leader-elect=true"),
    )
    config(command)
    assert bench.flag(SCHEDULER, "--leader-elect") == ["true", "true"]


@pytest.mark.parametrize(
    ("command", "limits"),
    [
        ("set kubelet.maxPods=200", [200] * 4),
        ("set kubelet.maxPods=110", [110] * 4),
        ("unset kubelet.maxPods", [110] * 4),
        ("set kubelet.maxPods=200 -l kubernetes.io/hostname=w1", [110, 110, 200, 250]),
        ("unset kubelet.maxPods -l kubernetes.io/hostname=w1", [110, 110, 110, 250]),
    ],
)
def test_a_kubelet_field(bench, config, command, limits):
    for node in ("w1", "w2"):
        bench.edit(node, KUBELET, lambda config: config.update(maxPods=250))
    config(command)
    assert [limit or 110 for limit in bench.kubelets("maxPods")] == limits
    config("rollback")
    assert bench.kubelets("maxPods") == [None, None, 250, 250]


@pytest.mark.parametrize("field", ["evictionHard", "systemReserved"])
def test_one_entry_of_a_kubelets_map_leaves_the_others(bench, config, field):
    one, other = ("memory", "cpu") if "Res" in field else ("memory.available", "pid.available")
    bench.edit("w1", KUBELET, lambda config: config.update({field: {one: "1Gi", other: "2"}}))
    config(f"set kubelet.{field}.{one}=2Gi")
    assert bench.kubelets(field)[2] == {one: "2Gi", other: "2"}


def test_a_variable_and_a_volume(kubehop, bench, config, killed):
    env = [{"name": "GOGC", "value": "50"}, {"name": "GOMAXPROCS", "value": "2"}]
    bench.edit("cp1", SCHEDULER, lambda pod: pod["spec"]["containers"][0].update(env=env))
    bench.edit("cp1", SCHEDULER, mount("logs", "/var/log/old"))
    before = edits(kubehop)
    volume = "scheduler.extraVolumes.logs"
    config(f'set scheduler.extraEnvs.GOGC=80 {volume}={{"hostPath":"/srv","mountPath":"/srv"}}')
    assert [label for label, *_ in edits(kubehop)] == ["env GOMAXPROCS"]
    config("rollback")
    assert edits(kubehop) == before
    killed(f"unset scheduler.extraEnvs.GOGC {volume}")
    config(f"unset scheduler.extraEnvs.GOGC {volume}")
    assert [label for label, *_ in edits(kubehop)] == ["env GOMAXPROCS"]


def test_a_hand_made_mount_gives_way_only_to_one_that_is_as_good(bench, config):
    bench.add_flag("cp1", APISERVER, "--audit-log-path=/var/log/audit/old.log")
    bench.edit("cp1", APISERVER, mount("audit", "/var/log/audit"))
    bench.files = {(node, "/var/log/audit/policy.yaml"): "x" for node in PLANES}
    read_only = "set apiServer.extraArgs.audit-policy-file=/var/log/audit/policy.yaml"
    assert "[EditConflict]" in config(read_only, exits=3)
    config("set apiServer.extraArgs.audit-log-path=/var/log/audit/new.log")
    assert bench.flag(APISERVER, "--audit-log-path") == ["/var/log/audit/new.log"] * 2


def test_a_whole_list_names_no_hand_edit(bench, config):
    bench.add_flag("cp1", SCHEDULER, "--v=9")
    config("unset scheduler.extraArgs")
    assert bench.flag(SCHEDULER, "--v") == ["9", None]


def test_a_patch_that_would_win_blocks(bench, config):
    patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--v=9"}]
    path = f"{layout.PATCHES}/kube-scheduler-kubehop+json.json"
    bench.now = with_file(bench.now, "cp1", path, json.dumps(patch))
    bench.add_flag("cp1", SCHEDULER, "--v=9")
    assert "drift --adopt --drop-edit" in config(f"set {V}=4", exits=3)


def test_unset_tells_a_typo_from_a_hand_edit_of_a_like_name(bench, config):
    config("set scheduler.extraEnvs.HTTPS_PROXY=a")
    assert "HTTPS_PROXY" in config("unset scheduler.extraEnvs.HTTP_PROXY", exits=2)
    variable = {"name": "HTTP_PROXY", "value": "b"}
    bench.edit("cp1", SCHEDULER, lambda pod: pod["spec"]["containers"][0]["env"].append(variable))
    config("unset scheduler.extraEnvs.HTTP_PROXY")
    assert variable not in bench.document("cp1", SCHEDULER)["spec"]["containers"][0]["env"]
    assert "neither stored nor a hand edit" in config(f"unset {V}")


@pytest.mark.parametrize("command", [f"set {V}=4", f"unset {V}"])
def test_a_change_that_fails_or_is_cut_off_brings_it_back(kubehop, bench, config, killed, command):
    for node in PLANES:
        bench.add_flag(node, SCHEDULER, "--v=9")
    bench.fail_at = 1
    assert "was taken back" in config(command, exits=3)
    assert bench.flag(SCHEDULER, "--v") == ["9", "9"]
    assert layout.HISTORY not in bench.now.objects
    killed(command)
    config("set kubelet.maxPods=200", exits=3)
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == ["9", "9"]
    killed(command)
    config("apply")
    assert edits(kubehop) == []
    config("rollback")
    assert bench.flag(SCHEDULER, "--v") == ["9", "9"]


def test_get_tells_what_runs(kubehop, bench, config):
    assert kubehop(f"config get {V}").out == "null\n"
    bench.add_flag("cp1", SCHEDULER, "--v=9")
    assert kubehop(f"config get {V} -o json").json == {"cp1": "9", "cp2": None}
    bench.add_flag("cp2", SCHEDULER, "--v=9")
    assert kubehop(f"config get {V}").out == "9\n"
    bench.edit("w1", KUBELET, lambda config: config.update(maxPods=250))
    assert kubehop("config get kubelet.maxPods -o json").json["w1"] == 250

    config(f"set {V}=4")
    assert kubehop(f"config get {V}")[1:] == ("4\n", "")
    bench.add_flag("cp2", SCHEDULER, "--v=9")
    ran = kubehop(f"config get {V}")
    assert ran.out == "4\n"
    assert '["4", "9"] on cp2' in " ".join(ran.err.split())
