"""Each field of a kubeadm UpgradeConfiguration is honoured, or refused by name."""

import subprocess
from pathlib import Path

import pytest

HEAD = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\n"


@pytest.fixture
def plan(kubehop):
    def run(text, *more, head=HEAD):
        Path("up.yaml").write_text(head + text)
        return kubehop("upgrade plan 1.32.3 --snapshot s.json --upgrade-config up.yaml", *more)

    return run


def skipped(ran):
    return {each["phase"]: each["askedBy"] for each in ran.json["skipped"]}


@pytest.mark.parametrize(
    ("text", "phases"),
    [
        ("apply:", []),
        ("apply: {etcdUpgrade: true, certificateRenewal: true, kubernetesVersion: v1.32.3}", []),
        ("apply: {etcdUpgrade: false}", ["control-plane/etcd"]),
        ("node: {certificateRenewal: false}", ["control-plane/certs"]),
        (
            "apply: {skipPhases: [Addon/CoreDNS]}\nnode: {skipPhases: [kubelet-config]}",
            ["addon/coredns", "kubelet-config"],
        ),
    ],
)
def test_what_it_leaves_out_is_skipped(plan, text, phases):
    assert skipped(plan(text, "-o", "json")) == dict.fromkeys(phases, "up.yaml")


def test_ignored_preflight_errors_are_waivers(plan):
    ran = plan("node: {ignorePreflightErrors: [Swap]}", "-o", "json", "--waive", "BarePod")
    assert ran.json["request"]["waivers"] == ["BarePod", "Swap"]


def test_a_waiver_takes_a_namespace_and_no_other_pattern(plan):
    ran = plan("apply:", "-o", "json", "--waive", "EmptyDirData=shop/*")
    unused = [f["subject"] for f in ran.json["findings"] if f["check"] == "WaiverUnused"]
    assert unused == ["EmptyDirData=shop/*"]
    refused = plan("apply:", "--waive", "EmptyDirData=shop/web-*")
    assert (refused.code, "CHECK=NAMESPACE/*" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("apply: {patches: {directory: /etc/p}}", "apply.patches names /etc/p"),
        ("apply: {dryRun: true}", "apply.dryRun cannot be honoured"),
        ("apply: {forceUpgrade: true}", "apply.forceUpgrade cannot"),
        ("apply: {allowRCUpgrades: true}", "apply.allowRCUpgrades cannot"),
        ("plan: {printConfig: true}", "plan.printConfig cannot"),
        ("diff: {contextLines: 9}", "diff.contextLines cannot"),
        ("node: {imagePullPolicy: Never}", "node.imagePullPolicy cannot"),
        ("node: {imagePullSerial: false}", "node.imagePullSerial cannot"),
        ("timeouts: {upgradeManifests: 20m}", "timeouts.upgradeManifests cannot"),
        ("apply: {kubernetesVersion: v1.32.4}", "apply.kubernetesVersion is v1.32.4"),
        ("apply: {ignorePreflightErrors: [All]}", "apply.ignorePreflightErrors has `all`"),
        ("apply: {etcdUpgrade: true}\nnode: {etcdUpgrade: false}", "node.etcdUpgrade is false and"),
        ("node: {skipPhase: [a]}", "Did you mean skipPhases"),
    ],
)
def test_the_rest_is_refused_by_name(plan, text, said):
    ran = plan(text)
    assert (ran.code, ran.out) == (2, "")
    assert said in ran.err


def test_another_kind_is_named(plan):
    other = HEAD.replace("Upgrade", "Cluster")
    assert "its ClusterConfiguration is not used" in plan(f"---\n{other}").err
    assert "has no UpgradeConfiguration" in plan("", head=other).err


def test_local_patches_take_the_place_of_the_nodes(plan):
    Path("patches").mkdir()
    ran = plan("apply: {patches: {directory: /etc/p}}", "--patches", "patches")
    assert "Upgrade to 1.32.3" in ran.out
    assert "--patches takes the place of apply.patches" in ran.err


@pytest.mark.real
def test_kubeadms_own_defaults_ask_for_nothing(plan, binaries):
    command = [binaries("1.32.3") / "kubeadm", "config", "print", "upgrade-defaults"]
    defaults = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "upgradeManifests" in defaults
    assert skipped(plan(defaults, "-o", "json", head="")) == {}
