"""Every public function, as a program would call it, against the cluster in memory."""

import dataclasses
import inspect
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kubehop
from kubehop import InputError, Limits, RefusedError, Request, SettingsChange, Version
from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.model.window import Window
from tests.memory import access, example
from tests.plan.example import NEW, OLD, PATH

VERBOSE = SettingsChange(set={"scheduler.extraArgs.v": 2})
KUBECONFIG = """
current-context: memory
contexts: [{name: memory, context: {cluster: memory, user: memory}}]
clusters: [{name: memory, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: memory, user: {}}]
"""


@pytest.fixture
def cluster():
    return example.cluster("cp1", "w1")


@pytest.fixture
def connection(cluster, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # Backups and logs go to the current folder.
    return access.connection_to(cluster, monkeypatch)


def yes(_):
    return True


def flags_of(cluster, part):
    return cluster.machines["cp1"].processes[part].argv


def test_every_public_function_has_a_test_that_calls_it():
    public = {name: getattr(kubehop, name) for name in kubehop.__all__}
    tests = {name: test for name, test in globals().items() if name.startswith("test_")}
    functions = [name for name, value in public.items() if inspect.isfunction(value)]
    assert "get_status" in functions
    for function in functions:
        own = [test for name, test in tests.items() if name.startswith(f"test_{function}_")]
        assert any(f"kubehop.{function}(" in inspect.getsource(test) for test in own), function


def test_get_status_tells_what_runs(connection, cluster):
    status = kubehop.get_status(connection)
    assert status.stored == OLD
    assert [(node.name, node.kubelet, node.apiserver) for node in status.nodes] == [
        ("cp1", OLD, OLD),
        ("w1", OLD, None),
    ]
    assert cluster.changes == []


def test_get_drift_finds_the_hand_edits(connection):
    drift = kubehop.get_drift(connection)
    edits = {(edit.nodes, edit.label): edit.live for edit in drift.edits}
    assert edits[("w1",), "maxPods"] == 250
    assert (("cp1",), "--oidc-client-id") in edits
    assert not drift.is_clean


def test_get_drift_shows_what_patches_set(connection, tmp_path):
    (tmp_path / "patches").mkdir()
    patch = "- {op: add, path: /spec/containers/0/command/-, value: --oidc-client-id=kubernetes}"
    (tmp_path / "patches/kube-apiserver+json.yaml").write_text(patch)
    drift = kubehop.get_drift(connection, patches=tmp_path / "patches")
    assert "--oidc-client-id" in [edit.label for edit in drift.patched]


def test_plan_upgrade_finds_the_newest_patch_and_changes_nothing_that_runs(connection, cluster):
    plan = kubehop.plan_upgrade(connection, Request(Version.parse("1.32")))
    assert [hop.version for hop in plan.hops] == [NEW]
    assert not plan.blockers
    assert all(": stage " in change for change in cluster.changes)


def test_plan_upgrade_reads_a_snapshot():
    plan = kubehop.plan_upgrade(PATH, Request(NEW))
    assert plan.nodes == ("cp1", "cp2", "cp3", "w1", "w2")
    assert [hop.version for hop in plan.hops] == [NEW]


def test_plan_upgrade_refuses_a_downgrade(connection):
    with pytest.raises(kubehop.KubehopError, match=r"1\.30\.3"):
        kubehop.plan_upgrade(connection, Request(Version.parse("1.30.3")))


def test_apply_upgrade_asks_once_and_upgrades(connection):
    asked, events = [], []

    def approve(plan):
        asked.append(plan)
        return True

    plan = kubehop.apply_upgrade(connection, Request(NEW), approve=approve, listener=events.append)
    assert asked == [plan]
    assert {node.kubelet for node in kubehop.get_status(connection).nodes} == {NEW}
    assert {"cp1", "w1"} <= {event.subject for event in events if event.kind == "done"}


def test_apply_upgrade_stops_at_a_no(connection, cluster):
    with pytest.raises(RefusedError, match="not approved"):
        kubehop.apply_upgrade(connection, Request(NEW), approve=lambda _: False)
    assert all(": stage " in change for change in cluster.changes)


def test_get_settings_returns_plain_data(connection):
    assert kubehop.get_settings(connection)["cluster"]["kubernetesVersion"] == "v1.31.4"
    assert kubehop.get_settings(connection, "kubelet.clusterDNS") == ["10.96.0.10"]
    assert kubehop.get_settings(connection, "kubelet.maxPods") is None


def test_plan_settings_shows_the_change_and_makes_none(connection, cluster):
    [stage] = kubehop.plan_settings(connection, VERBOSE).hops
    [diff] = (diff for diff in stage.diffs if diff.target == SCHEDULER)
    assert [change.label for change in diff.changes] == ["--v"]
    assert cluster.changes == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (SettingsChange(), "The change is empty"),
        (SettingsChange(set={"kubelet.maxPods": None}), "list it in `unset`"),
        (SettingsChange(set={"kubelet.maxPods": object()}), "not plain data"),
        (SettingsChange(set={"kubelet.maxPod": 200}), "maxPods"),
        (SettingsChange(files={"/etc/kubernetes/manifests/a.yaml": ""}), "run as a pod"),
    ],
)
def test_plan_settings_explains_bad_input(connection, change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        kubehop.plan_settings(connection, change)


def test_apply_settings_changes_what_runs_and_what_is_stored(connection, cluster):
    kubehop.apply_settings(connection, VERBOSE, approve=yes)
    assert "--v=2" in flags_of(cluster, SCHEDULER)
    assert kubehop.get_settings(connection, "scheduler.extraArgs.v") == "2"
    assert cluster.machines["cp1"].counts == {SCHEDULER: 1}


def test_apply_settings_sends_a_file_and_removes_a_hand_edit(connection, cluster):
    path, policy = "/etc/audit/policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
    change = SettingsChange(
        set={"apiServer.extraArgs.audit-policy-file": path},
        unset=("apiServer.extraArgs.oidc-client-id",),
        files={path: policy},
    )
    kubehop.apply_settings(connection, change, approve=yes)
    assert cluster.machines["cp1"].text(path) == policy
    assert f"--audit-policy-file={path}" in flags_of(cluster, APISERVER)
    assert "--oidc-client-id=kubernetes" not in flags_of(cluster, APISERVER)


def test_roll_back_settings_undoes_the_last_change(connection, cluster):
    before = flags_of(cluster, SCHEDULER)
    kubehop.apply_settings(connection, VERBOSE, approve=yes)
    kubehop.roll_back_settings(connection, approve=yes)
    assert flags_of(cluster, SCHEDULER) == before
    assert kubehop.get_settings(connection, "scheduler.extraArgs.v") is None


def test_get_certificates_lists_the_stored_and_the_served(connection):
    listed = {(each.node, each.name): each for each in kubehop.get_certificates(connection)}
    assert "10.96.0.1" in listed["cp1", "served by the API server"].names
    assert listed["cp1", "ca"].renewal == "never"
    assert listed["w1", "kubelet.conf"].renewal == "the kubelet"


def test_get_certificates_names_a_node_that_it_cannot_read(connection, cluster):
    cluster.machines["w1"].reachable = False
    with pytest.raises(RefusedError, match="w1: no route to host"):
        kubehop.get_certificates(connection)


def test_renew_certificates_gives_them_another_year(connection):
    def expiring():
        soon = datetime.now(UTC) + timedelta(days=300)
        return {each.name for each in kubehop.get_certificates(connection) if each.expires < soon}

    assert {"admin.conf", "served by the API server", "served by the kubelet"} < expiring()
    kubehop.renew_certificates(connection, approve=yes)
    assert expiring() == {"kubelet.conf"}


def test_create_backup_returns_its_folder(connection, tmp_path):
    folder = kubehop.create_backup(connection, limits=Limits(backup_dir=tmp_path / "saved"))
    assert folder.parent == tmp_path / "saved"
    assert {path.name for path in folder.iterdir()} == {"backup.json", "cp1.tar.gz", "etcd.db"}


def test_verify_backup_finds_damage(connection):
    folder = kubehop.create_backup(connection)
    assert [node.name for node in kubehop.verify_backup(folder).fleet] == ["cp1", "w1"]
    (folder / "etcd.db").write_bytes(b"damaged")
    with pytest.raises(RefusedError, match="does not match its digest"):
        kubehop.verify_backup(folder)


def test_restore_backup_brings_back_the_files_and_the_objects(connection, cluster, monkeypatch):
    Path("kubeconfig").write_text(KUBECONFIG)
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    folder = kubehop.create_backup(connection)
    kubehop.apply_settings(connection, VERBOSE, approve=yes)
    events = []
    restored = kubehop.restore_backup(connection, folder, approve=yes, listener=events.append)
    assert restored == kubehop.verify_backup(folder)
    assert {(e.step, e.steps) for e in events if e.step} == {(n, 4) for n in (1, 2, 3, 4)}
    assert "--v=2" not in flags_of(cluster, SCHEDULER)
    assert kubehop.get_settings(connection, "scheduler.extraArgs.v") is None
    assert kubehop.get_status(connection).run == ""


def test_restore_backup_explains_a_folder_that_is_no_backup(connection, tmp_path):
    with pytest.raises(InputError, match="Name the folder of a finished backup"):
        kubehop.restore_backup(connection, tmp_path, approve=yes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (SettingsChange(unset="kubelet.maxPods"), "`unset` takes several"),
        (SettingsChange(unset=("kubelet.maxPods",), waivers="BarePod"), "`waivers` takes several"),
        (SettingsChange(unset=("kubelet.maxPods",), drop_edits="a"), "`drop_edits` takes several"),
        (SettingsChange(files={"/etc/audit/policy.yaml": "\udc80"}), "not valid Unicode"),
    ],
)
def test_a_malformed_change_is_an_input_error(connection, change, message):
    with pytest.raises(InputError, match=message):
        kubehop.plan_settings(connection, change)


@pytest.mark.parametrize("width", ["0", "abc", "", 2])
def test_a_limit_that_would_roll_no_worker_is_refused(width):
    with pytest.raises(InputError, match="no limit for workers"):
        Limits(max_unavailable=width)
    with pytest.raises(InputError, match="no limit for workers"):
        Limits(pool_limits={"gpu": width})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("max_failures", 0),
        ("drain_timeout", -1),
        ("drain_timeout", "10m"),
        ("detach_timeout", -1),
        ("gate_timeout", float("nan")),
        ("hook_timeout", -0.5),
        ("drain_estimate", -1),
    ],
)
def test_a_limit_out_of_range_is_named(field, value):
    with pytest.raises(InputError, match=field):
        Limits(**{field: value})


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (kubehop.renew_certificates, (), "waivers"),
        (kubehop.roll_back_settings, (), "waivers"),
        (kubehop.restore_backup, ("backup",), "waivers"),
        (kubehop.restore_backup, ("backup",), "without"),
    ],
)
def test_one_string_does_not_pass_for_several_names(connection, function, arguments, name):
    with pytest.raises(InputError, match=f"`{name}` takes several"):
        function(connection, *arguments, approve=yes, **{name: "cp1"})


async def no_in_a_coroutine(_):
    return False


@pytest.mark.parametrize("approve", [no_in_a_coroutine, lambda _: no_in_a_coroutine(None), True])
def test_an_approve_that_cannot_answer_is_no_yes(connection, cluster, tmp_path, approve):
    with pytest.raises(InputError, match="plain function"):
        kubehop.apply_settings(connection, VERBOSE, approve=approve)
    assert not cluster.changes
    (tmp_path / "kubeconfig").write_text(KUBECONFIG)
    connection = dataclasses.replace(connection, kubeconfig=tmp_path / "kubeconfig")
    folder = kubehop.create_backup(connection)
    with pytest.raises(InputError, match="plain function"):
        kubehop.restore_backup(connection, folder, approve=approve)


def test_a_misspelt_policy_does_not_make_a_pool_ours_to_upgrade():
    with pytest.raises(InputError, match="in-place or external"):
        kubehop.Pool("cloud", "pool=cloud", "External")


@pytest.mark.parametrize(
    ("reached", "asked", "limits", "field"),
    [
        ({}, {"workers": "All"}, {}, "workers"),
        ({}, {"waivers": "BarePod"}, {}, "waivers"),
        ({}, {"addons": {"coredns": "Foreign"}}, {}, "addons"),
        ({}, {}, {"gates": "true"}, "gates"),
        ({"transport": "Pod"}, {}, {}, "transport"),
    ],
)
def test_a_wrong_field_is_named_before_any_change(
    connection, cluster, reached, asked, limits, field
):
    connection, request = dataclasses.replace(connection, **reached), Request(NEW, **asked)
    with pytest.raises(InputError, match=field):
        kubehop.apply_upgrade(connection, request, approve=yes, limits=Limits(**limits))
    assert not cluster.changes


def test_text_counts_as_a_path_or_a_version(connection):
    limits = Limits(backup_dir="kept", windows=(Window.parse("00:00-23:59 UTC"),))
    folder = kubehop.create_backup(connection, limits=limits)
    assert folder.parent.name == "kept"
    assert kubehop.verify_backup(str(folder)).digests
    assert kubehop.plan_upgrade(str(PATH), Request(str(NEW))).request == Request(NEW)


def test_a_deadline_needs_a_time_zone():
    with pytest.raises(InputError, match="no time zone"):
        Limits(until=datetime(2030, 1, 1))


async def test_a_call_inside_an_event_loop_says_what_to_do():
    with pytest.raises(InputError, match="to_thread"):
        kubehop.plan_upgrade(PATH, Request(NEW))
