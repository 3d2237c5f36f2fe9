"""Settings that a later release rejects. Where a binary has a say, it is the real one."""

import json
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.checks.settings.rejected import check_rejected
from kubehop.model import layout
from kubehop.model.cluster.snapshot import BinaryAnswers
from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Confirm, Swap, Update
from kubehop.model.version import Version
from kubehop.observe.binaries import ask_binaries, bad_gates
from kubehop.plan.builder import HopBuilder, PlanBuilder
from kubehop.plan.nodes.rejections import guard_flags, guard_gates
from kubehop.plan.upgrade.planner import plan_upgrade_with_queries
from kubehop.releases.catalog import release
from tests.checks.this_machine import ThisMachine
from tests.plan.example import (
    NEW,
    cluster,
    node_of,
    planned,
    steps,
    with_field,
    with_file,
    with_flags,
    with_machine,
    with_stored,
)

v = Version.parse
SMALL = cluster("cp1", "w1")
UNASKED = dict.fromkeys(("kubelet", APISERVER, SCHEDULER, f"{SCHEDULER} for others"), "no mirror")
DROP_IN = "/etc/systemd/system/kubelet.service.d/20-old.conf"
OURS = {"RejectedFlag", "RejectedSetting", "EditConflict", "StaleSetting"}


def ours(findings):
    return [each for each in findings if each.check in OURS]


def with_kubelet_flag(snapshot, flag, path):
    process = node_of(snapshot, "w1").machine.processes["kubelet"]
    running = replace(process, argv=(*process.argv, flag))
    snapshot = with_machine(snapshot, "w1", processes={"kubelet": running})
    return with_file(snapshot, "w1", path, f'KUBELET_EXTRA_ARGS="{flag}"\n')


def with_kubelet_config(snapshot, name, **fields):
    text = yamlio.dump(node_of(snapshot, name).document(layout.KUBELET) | fields)
    return with_file(snapshot, name, layout.KUBELET_CONFIG, text)


def guarded(snapshot, guard, *versions):
    """What the guard finds on a route where no binary can be asked."""
    proofs = {v(each): BinaryAnswers(unasked=UNASKED) for each in versions}
    builder = PlanBuilder(replace(snapshot, proofs=proofs), Request(max(proofs)))
    for version in proofs:
        guard(HopBuilder(builder, version, snapshot.renders[NEW]))
    return ours(builder.findings)


async def proven(snapshot, binaries):
    async def find(host, node, version, name):
        return str(binaries(str(version)) / name)

    access = SimpleNamespace(host=lambda _: ThisMachine(), cache=SimpleNamespace(find=find))
    _, questions = plan_upgrade_with_queries(snapshot, Request(NEW))
    proof = await ask_binaries(access, snapshot, NEW, questions[NEW], exact=False)
    assert not proof.unasked
    return ours(planned(replace(snapshot, proofs={NEW: proof})).findings)


def test_the_recorded_cluster_is_clean_even_with_no_binary_to_ask():
    assert (
        ours(planned(replace(SMALL, proofs={NEW: BinaryAnswers(unasked=UNASKED)})).findings) == []
    )


@pytest.mark.real
async def test_a_removed_kubelet_flag_is_traced_to_its_file(binaries):
    snapshot = with_kubelet_flag(SMALL, "--keep-terminated-pod-volumes=true", DROP_IN)
    snapshot = with_file(snapshot, "w1", "/etc/default/kubelet", "# --keep-terminated-pod-volumes")
    [found] = await proven(snapshot, binaries)
    assert (found.check, found.subject, found.hop) == ("RejectedFlag", "kubelet on w1", NEW)
    assert "unknown flag" in found.message
    assert f"from {DROP_IN}, then" in found.fix


@pytest.mark.real
async def test_each_bad_gate_is_named_and_only_where_its_value_is_wrong(binaries):
    snapshot = with_kubelet_config(SMALL, "w1", featureGates={"CPUManager": False, "KMSv2": True})
    snapshot = with_kubelet_config(snapshot, "cp1", featureGates={"CPUManager": True})
    gates = "--feature-gates=PodHostIPs=true,ServerSideApply=true,CPUManager=true"
    found = await proven(with_flags(snapshot, "cp1", SCHEDULER, gates), binaries)
    assert sorted((f.subject, f.message.split()[5]) for f in found) == [
        ("kube-scheduler on cp1", "PodHostIPs:"),
        ("kube-scheduler on cp1", "ServerSideApply:"),
        ("kubelet on w1", "CPUManager:"),
        ("kubelet on w1", "KMSv2:"),
    ]
    assert all(layout.KUBELET_CONFIG in f.fix for f in found if f.subject == "kubelet on w1")


@pytest.mark.real
async def test_a_locked_gate_is_not_hidden_by_another_nodes_value(binaries):
    snapshot = with_kubelet_config(SMALL, "w1", featureGates={"CPUManager": False})
    snapshot = with_kubelet_config(snapshot, "cp1", featureGates={"CPUManager": True})
    [found] = await proven(snapshot, binaries)
    assert found.subject == "kubelet on w1"
    assert found.message.endswith("CPUManager to false, feature is locked to true.")


async def as_from_1_35(flag):
    """B is on by default and depends on A. No binary with such gates can be had."""
    if "Gone" in flag:
        return "unrecognized feature gate: Gone."
    if "A=false" in flag and "B=false" not in flag:
        return "B is enabled, but depends on features that are disabled: [A]."
    return ""


@pytest.mark.parametrize(
    ("value", "blamed"),
    [
        ("A=false,B=false,Gone=true", {"Gone=true"}),
        ("A=false,Gone=true", {"A=false", "Gone=true"}),
        ("A=false,C=true", {"A=false"}),
    ],
)
async def test_a_gate_is_blamed_for_a_dependency_only_if_the_others_leave_it_unmet(value, blamed):
    errors = await bad_gates(as_from_1_35, value)
    assert {flag.removeprefix("--feature-gates=") for flag in errors} == blamed


def test_the_advice_on_an_etcd_flag_names_its_key():
    snapshot = with_stored(SMALL, etcd={"local": {"extraArgs": [{"name": "x", "value": "1"}]}})
    proofs = {NEW: BinaryAnswers(rejected={"etcd": {"--x": "It is unknown."}})}
    hop = HopBuilder(PlanBuilder(replace(snapshot, proofs=proofs), Request(NEW)), NEW)
    guard_flags(hop, snapshot.nodes[0], "etcd", {"--x": ["1"]}, {})
    [found] = ours(hop.builder.findings)
    assert "`kubehop config unset etcd.local.extraArgs.x`" in found.fix


def test_the_cloud_provider_argument_is_reported_once_at_its_hop():
    arguments = [{"name": "cloud-provider", "value": "external"}]
    snapshot = with_stored(SMALL, apiServer={"extraArgs": arguments})

    def guard(hop):
        guard_flags(hop, snapshot.nodes[0], APISERVER, {"--cloud-provider": ["external"]}, {})

    [found] = guarded(snapshot, guard, "1.32.3", "1.33.4", "1.34.3")
    assert (found.severity, found.hop) == ("blocker", v("1.33.4"))
    assert "`kubehop config unset apiServer.extraArgs.cloud-provider`" in found.fix


@pytest.mark.parametrize(
    ("flag", "value", "hop"),
    [
        ("--enable-admission-plugins", "NodeRestriction,SecurityContextDeny", "1.30.3"),
        ("--disable-admission-plugins", "PersistentVolumeLabel", "1.31.4"),
        (
            "--runtime-config",
            "api/all=true,resource.k8s.io/v1alpha2/podschedulings=false",
            "1.31.4",
        ),
        ("--feature-gates", "CPUManager=true,APIPriorityAndFairness=true", "1.31.4"),
        ("--runtime-config", "batch/v1beta1=true", None),
    ],
)
def test_an_entry_of_a_list_is_traced_to_its_patch(flag, value, hop):
    patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": f"{flag}={value}"}]
    snapshot = replace(SMALL, patches={"kube-apiserver+json.json": json.dumps(patch)})

    def guard(builder):
        guard_flags(builder, SMALL.nodes[0], APISERVER, {flag: [value]}, {})

    found = guarded(snapshot, guard, "1.30.3", "1.31.4", "1.32.3")
    assert [str(each.hop) for each in found] == ([hop] if hop else [])
    assert all("kube-apiserver+json.json" in each.fix for each in found)


def test_a_hand_made_runtime_config_stops_a_whole_plan():
    snapshot = with_flags(SMALL, "cp1", APISERVER, "--runtime-config=coordination.k8s.io/v1alpha1")
    [found] = ours(planned(snapshot).blockers)
    assert "coordination.k8s.io/v1alpha1" in found.message
    assert "--drop-edit" in found.fix


def test_the_proxys_gates_fall_back_on_what_is_known():
    gates = {"KMSv2": True, "NFTablesProxyMode": True}
    [found] = guarded(SMALL, lambda hop: guard_gates(hop, "kube-proxy", gates), "1.32.3")
    assert "unset kubeProxy.featureGates.KMSv2" in found.fix


@pytest.mark.parametrize(("on", "hops"), [(False, ["1.35.2"]), (True, [])])
def test_a_locked_gate_blocks_only_with_the_other_value(on, hops):
    gate = release(v("1.35")).removed.locked_on[0]
    found = guarded(
        SMALL, lambda hop: guard_gates(hop, "kube-proxy", {gate: on}), "1.34.3", "1.35.2"
    )
    assert [str(each.hop) for each in found if "locked to true" in each.message] == hops


def checked(snapshot, step, *versions):
    hops = [Hop(v(each), (step(v(each)),), ()) for each in versions]
    return [(f.check, f.severity, str(f.hop)) for f in check_rejected(snapshot, hops)]


def test_the_proxys_flags_and_mode():
    snapshot = with_field(SMALL, layout.PROXY_CONFIG, "data|config.conf", "mode: userspace")
    command = ["kube-proxy", "--config=/c", "--logtostderr", "--feature-gates=IPv6DualStack=true"]
    path = "spec|template|spec|containers|0|command"
    after = with_field(SMALL, layout.PROXY, path, command).objects[layout.PROXY]
    update = Update(layout.PROXY, {}, after)
    assert checked(snapshot, lambda _: update, "1.24.3", "1.25.3", "1.26.1", "1.27.1") == [
        ("RejectedFlag", "warning", "1.25.3"),
        ("RejectedFlag", "blocker", "1.26.1"),
        ("RejectedSetting", "blocker", "1.26.1"),
    ]


def test_the_kubelets_config_and_a_flag_that_waits_for_a_restart():
    snapshot = with_kubelet_config(SMALL, "w1", memorySwap={"swapBehavior": "UnlimitedSwap"})
    waiting = "KUBELET_EXTRA_ARGS=--iptables-drop-bit=15 --container-runtime-endpoint=unix:///s"
    snapshot = with_file(snapshot, "w1", "/etc/sysconfig/kubelet", waiting)
    route = ("1.29.4", "1.30.3", "1.31.4")
    assert checked(snapshot, lambda to: Swap("w1", to, (), kubelet=to), *route) == [
        ("RejectedSetting", "blocker", "1.30.3"),
        ("StaleSetting", "warning", "1.31.4"),
    ]


def test_a_retired_value_in_a_kubelet_drop_in_blocks():
    snapshot = with_kubelet_flag(SMALL, "--config-dir=/etc/kubelet.d", DROP_IN)
    text = "kind: KubeletConfiguration\nmemorySwap: {swapBehavior: UnlimitedSwap}\n"
    snapshot = with_file(snapshot, "w1", "/etc/kubelet.d/swap.conf", text)
    assert checked(snapshot, lambda to: Swap("w1", to, (), kubelet=to), "1.32.3") == [
        ("RejectedSetting", "blocker", "1.32.3")
    ]


def test_what_is_only_stored_warns():
    [confirm] = steps(planned(SMALL), Confirm)
    arguments = [{"name": "cloud-config", "value": "/etc/cloud.conf"}]
    snapshot = with_stored(
        SMALL, apiServer={"extraArgs": arguments}, featureGates={"EtcdLearnerMode": True}
    )
    assert checked(snapshot, lambda _: confirm, "1.32.3", "1.33.4", "1.34.3") == (
        [("StaleSetting", "warning", "1.33.4")] * 2
    )
