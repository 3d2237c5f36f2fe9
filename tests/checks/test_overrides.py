"""Flags and drop-ins that outrank a kubelet's config file."""

import re
import subprocess

import pytest
from msgspec.structs import replace

from kubehop.checks.settings.overrides import check_overrides, list_overridden
from kubehop.config.schema import schema
from kubehop.diff.kubelet_overrides import field_of, with_drop_ins
from kubehop.model import layout
from kubehop.model.planning.steps import Swap
from kubehop.plan.nodes.kubelet_certificate import serving_renewal
from tests.plan.example import cluster, node_of, planned, steps, with_file, with_machine

SMALL = cluster("cp2", "w1")
CONFIG = node_of(SMALL, "w1").document(layout.KUBELET)
KIND = "kind: KubeletConfiguration\n"


def with_flags(*flags, files=()):
    kubelet = node_of(SMALL, "w1").machine.processes["kubelet"]
    started = replace(kubelet, argv=(*kubelet.argv, *flags))
    snapshot = with_machine(SMALL, "w1", processes={"kubelet": started})
    for path, text in dict(files).items():
        snapshot = with_file(snapshot, "w1", path, text)
    return snapshot


def messages(snapshot, **wanted):
    findings = check_overrides(node_of(snapshot, "w1"), CONFIG | wanted, [(k,) for k in wanted])
    return [each.message for each in findings]


@pytest.mark.parametrize("flags", [["--max-pods=50"], ["--max-pods", "50"], ["--max_pods=50"]])
def test_a_flag_is_named_with_the_file_that_sets_it(flags):
    snapshot = with_flags(*flags, files={"/etc/kubernetes/kubelet.env": "ARGS=--max-pods=50"})
    [message] = messages(snapshot, maxPods=200)
    assert message.startswith("--max-pods in /etc/kubernetes/kubelet.env overrides maxPods")
    assert messages(snapshot, maxPods=50) == messages(snapshot, podsPerCore=9) == []


@pytest.mark.parametrize(
    ("flag", "same", "other"),
    [
        ("--kube-reserved=cpu=0.1,memory=1Gi", {"cpu": "100m", "memory": "1024Mi"}, {"cpu": "1"}),
        ("--eviction-hard=memory.available<1Gi", {"memory.available": "1Gi"}, {}),
        ("--cpu-cfs-quota-period=0.05s", "50ms", "5ms"),
        ("--fail-swap-on=0", False, True),
        ("--cluster-dns=10.0.0.1,10.0.0.2", ["10.0.0.1", "10.0.0.2"], ["10.0.0.1"]),
    ],
)
def test_a_flag_that_says_the_same_overrides_nothing(flag, same, other):
    [field] = field_of(flag.partition("=")[0])
    assert [len(messages(with_flags(flag), **{field: each})) for each in (same, other)] == [0, 1]


@pytest.mark.parametrize("text", ["", "# nothing", "maxPods: 1", "{"])
def test_a_broken_drop_in_blocks_only_its_own_node(text):
    [blocker] = planned(with_flags("--config-dir=/d", files={"/d/10.conf": text})).blockers
    assert (blocker.check, blocker.subject) == ("RejectedSetting", "w1:/d/10.conf")


def test_a_bare_switch_hands_the_serving_certificate_to_the_kubelet():
    node = node_of(with_flags("--rotate-server-certificates", "--v=2"), "w1")
    assert serving_renewal(node) == "the kubelet"


def test_the_last_drop_in_counts():
    files = {"/d/10.conf": f"{KIND}maxPods: 10", "/d/20/a.conf": f"{KIND}maxPods: 20"}
    snapshot = with_flags("--config-dir=/d/", files=files | {"/d/30.txt": f"{KIND}maxPods: 30"})
    assert with_drop_ins(node_of(snapshot, "w1"))["maxPods"] == 20
    [message] = messages(snapshot, maxPods=10)
    assert message.startswith("/d/20/a.conf overrides")


def test_gates_are_overridden_one_by_one():
    node = node_of(with_flags("--feature-gates=A=true"), "w1")
    wanted = CONFIG | {"featureGates": {"A": False, "B": False}}
    found = [len(list(check_overrides(node, wanted, [("featureGates", g)]))) for g in "AB"]
    assert found == [1, 0]


def test_drift_tells_a_hidden_value_from_one_that_the_file_lacks():
    node = node_of(with_flags("--max-pods=50", "--pods-per-core=9"), "w1")
    listed = {each.field: each.hides for each in list_overridden(node)}
    assert listed == {"maxPods": True, "podsPerCore": False}


def test_an_upgrade_writes_the_config_that_the_kubelet_reads():
    path = "/etc/kubernetes/kubelet-config.yaml"
    text = node_of(SMALL, "w1").text(layout.KUBELET_CONFIG).replace("maxPods: 250", "maxPods: 77")
    plan = planned(with_flags(f"--config={path}", files={path: text}))
    assert [edit.live for edit in plan.edits if edit.label == "maxPods"] == [77]
    written = {w.path for swap in steps(plan, Swap) if swap.node == "w1" for w in swap.writes}
    assert layout.KUBELET_CONFIG not in written


@pytest.mark.real
def test_every_flag_that_the_real_kubelet_has_a_field_for_is_known(binaries):
    kubelet = binaries("1.32.3") / "kubelet"
    usage = subprocess.run([kubelet, "--help"], capture_output=True, text=True).stdout
    entries = re.split(r"\n\s+(?:-\w, )?(?=--[a-z])", usage)
    flags = {entry.split()[0] for entry in entries if "via the config file" in entry}
    fields = schema("KubeletConfiguration", "v1beta1").fields
    assert len(flags) > 80
    assert [flag for flag in flags if not field_of(flag) or field_of(flag)[0] not in fields] == []
