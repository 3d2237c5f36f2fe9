"""Hosts and etcd, on the recorded cluster."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from kubehop.checks.etcd import check_etcd
from kubehop.checks.files import check_files
from kubehop.checks.health import check_health
from kubehop.checks.suite import check_upgrade
from kubehop.files.saved import load_snapshot, save
from kubehop.model import layout
from kubehop.model.cluster.environment import ApiClient, Disk, HostEnvironment, HostFacts, Image
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Kubeadm, Swap, Write
from kubehop.model.version import Version
from kubehop.plan.upgrade.images import needed_images
from tests.plan.example import (
    NEW,
    cluster,
    node_of,
    planned,
    steps,
    with_file,
    with_flags,
    with_machine,
    with_node,
)

WHOLE = cluster()
CP1 = node_of(WHOLE, "cp1")
CURRENT = with_node(WHOLE, "cp1", runtime="containerd://2.3.1")
NEXT = Version(1, 33, 4)
MIB, GIB = 2**20, 2**30
ROOT = Disk("/", ("binaries", "kubelet", "images"), 50 * GIB, 30 * GIB, 28 * GIB)
CLEAN = HostFacts(cgroup=2, clock=(-0.2, 0.1), disks=(ROOT,), socket=CP1.cri_socket)


def route(*versions, node="cp1", renew=True, writes=()):
    def hop(version):
        swap = Swap(node, version, writes, (), layout.STATIC_PODS, version, renew)
        return Hop(version, (swap, Kubeadm(node, version, (), {}, {}, (), ())), ())

    return [hop(Version.parse(str(version))) for version in versions]


HOPS = route(NEW, NEXT)


def around(snapshot=WHOLE, node="cp1", images=(), clients=(), **facts):
    hosts = {each.name: CLEAN for each in snapshot.nodes} | {node: replace(CLEAN, **facts)}
    return replace(snapshot, surroundings=HostEnvironment(hosts, {node: images}, clients))


def check_hosts(snapshot, hops):
    """Leave out the recorded cluster's workloads, and bad health, which has its own tests."""
    snapshot = replace(snapshot, obstacles=(), usage=None)
    health = check_health(snapshot, blocking=True)
    return [each for each in check_upgrade(snapshot, hops) if each not in health]


def found(snapshot, hops=HOPS):
    findings = check_hosts(snapshot, hops)
    return [(each.check, each.severity, each.hop and each.hop.minor) for each in findings]


def test_a_clean_cluster_has_no_finding_and_its_surroundings_are_saved(tmp_path):
    snapshot = around(clients=(ApiClient("kube-proxy", "lb", ("10.77.0.1",)),), downloads=(NEW,))
    assert found(snapshot) == found(WHOLE) == []
    save(tmp_path / "saved", snapshot)
    assert load_snapshot(tmp_path / "saved").surroundings == snapshot.surroundings


def test_a_host_that_could_not_be_asked_is_a_finding():
    assert found(around(unreadable="timed out")) == [("HostUnchecked", "warning", None)]


@pytest.mark.parametrize(
    ("runtime", "minor"),
    [("containerd://1.5.13", 26), ("docker://20.10.7", 24), ("containerd://1.6.0~ds1", None)],
)
def test_an_old_runtime_blocks_at_the_hop_that_drops_it(runtime, minor):
    snapshot = with_node(WHOLE, "cp1", runtime=runtime, kubelet=Version(1, 23, 6))
    findings = found(snapshot, route("1.24.3", "1.25.3", "1.26.1", "1.27.1"))
    assert findings == ([("ContainerRuntime", "blocker", minor)] if minor else [])


def test_a_runtime_of_unknown_version_warns():
    snapshot = with_node(WHOLE, "cp1", runtime="containerd://Unknown")
    assert found(snapshot) == [("ContainerRuntime", "warning", 32)]


@pytest.mark.parametrize(
    ("runtime", "version", "warns"),
    [
        ("containerd://1.7.24", "1.34.3", True),
        ("containerd://1.7.28", "1.35.1", False),
        ("containerd://2.0.7", "1.35.1", True),
        ("containerd://2.4.0", "1.35.1", False),
        ("containerd://1.7.28", "1.36.1", True),
        ("cri-o://1.34.2", "1.34.3", False),
        ("cri-o://1.34.2", "1.35.1", True),
    ],
)
def test_a_runtime_that_is_not_recommended_for_the_last_hop_warns(runtime, version, warns):
    findings = found(with_node(WHOLE, "cp1", runtime=runtime), route("1.34.2", version))
    assert findings == [("ContainerRuntime", "warning", Version.parse(version).minor)] * warns


@pytest.mark.parametrize(("present", "advised"), [("1.7.24", "1.7.28"), ("2.1.4", "2.1.5")])
def test_the_advised_containerd_is_never_a_downgrade(present, advised):
    snapshot = with_node(WHOLE, "cp1", runtime=f"containerd://{present}")
    [finding] = check_hosts(snapshot, route("1.34.2", "1.35.1"))
    assert f"`kubehop nodes runtime {advised}`" in finding.fix


def test_selinux_warns_where_the_kubelet_starts_to_mount_with_a_label():
    snapshot, hops = around(CURRENT, selinux=True), route("1.36.1", "1.37.1")
    assert found(snapshot, hops) == [("SELinuxMount", "warning", 37)]
    assert found(snapshot, hops[:1]) == found(around(CURRENT), hops) == []
    text = CP1.text(layout.KUBELET_CONFIG) + "featureGates: {SELinuxMount: true}\n"
    assert found(with_file(snapshot, "cp1", layout.KUBELET_CONFIG, text), hops) == []


def test_docker_behind_cri_dockerd_and_a_held_worker_pass():
    assert found(with_node(WHOLE, "cp1", runtime="docker://24.0.7")) == []
    assert found(with_node(WHOLE, "w1", runtime="containerd://1.5.0")) == []


def test_an_old_kernel_warns():
    assert found(with_node(WHOLE, "cp1", kernel="4.18.0-553.el8")) == [("OldKernel", "warning", 32)]
    assert found(with_node(WHOLE, "cp1", kernel="4.19.0-27-amd64")) == []


def test_cgroup_v1_blocks_only_a_kubelet_that_would_not_start():
    versions, snapshot = ("1.34.3", "1.35.1"), around(CURRENT, cgroup=1)
    assert found(snapshot) == [("CgroupV1", "warning", 32)]
    assert found(snapshot, route(*versions)) == [("CgroupV1", "blocker", 35)]
    text = CP1.text(layout.KUBELET_CONFIG) + "failCgroupV1: false\n"
    allowing = route(*versions, writes=(Write(layout.KUBELET_CONFIG, text, "", None),))
    assert found(snapshot, allowing) == [("CgroupV1", "warning", 34)]


def test_a_disk_fills_at_the_second_hop_and_old_backups_are_named():
    disk = replace(ROOT, free=150 * MIB, available=150 * MIB)
    snapshot = around(disks=(disk,), downloads=(NEW, NEXT) * 3, leftovers=3 * GIB)
    assert found(snapshot) == [("DiskSpace", "blocker", 33)]
    assert "/etc/kubernetes/tmp take 3.0 GiB" in check_hosts(snapshot, HOPS)[0].fix
    assert found(around(disks=(disk,))) == []  # All is staged.


def test_images_that_would_cross_the_eviction_threshold_warn():
    config = "kind: KubeletConfiguration\nevictionHard: {imagefs.available: 56%}"
    snapshot = with_file(WHOLE, "cp1", layout.KUBELET_CONFIG, config)
    pulls = (Image("a", NEXT, "pullable"),)
    assert found(around(snapshot, images=pulls)) == [("DiskSpace", "warning", 33)]


def test_kubeadm_makes_no_copy_of_etcd():
    runs = [run for run in steps(planned(cluster("cp1")), Kubeadm) if run.node == "cp1"]
    assert runs
    assert all("--etcd-upgrade=false" in run.arguments for run in runs)


@pytest.mark.parametrize(
    ("clock", "severity"),
    [((400, 401), "blocker"), ((-401, -400), "warning"), ((20, 21), "warning"), ((-900, 900), "")],
)
def test_only_a_skew_that_is_sure_is_reported(clock, severity):
    assert found(around(clock=clock)) == ([("ClockSkew", severity, 32)] if severity else [])


def test_only_an_image_that_is_surely_absent_blocks():
    images = (Image("a", NEW, "pullable"), Image("b", NEW, "unknown"), Image("c", NEXT, "absent"))
    assert found(around(images=images)) == [
        ("ImagePull", "warning", 32),
        ("ImagePull", "blocker", 33),
    ]


def test_a_held_worker_needs_the_new_kube_proxy_and_the_pause_image():
    snapshot = with_node(cluster("cp1", "w1"), "w1", machine=None)
    needed = needed_images(snapshot, planned(snapshot, workers="hold").hops)
    assert needed["w1"] == {
        "registry.k8s.io/kube-proxy:v1.32.3": NEW,
        "registry.k8s.io/pause:3.10": NEW,
    }
    assert "registry.k8s.io/kube-apiserver:v1.32.3" in needed["cp1"]


def test_an_endpoint_on_one_node_warns_unless_there_is_no_other():
    one = ApiClient("DaemonSet kube-system/cilium", "api", (CP1.address,))
    several = ApiClient("kube-proxy", "api", (CP1.address, "10.77.0.12"))
    assert found(around(clients=(one, several))) == [("SingleEndpoint", "warning", 32)]
    assert found(around(cluster("cp1"), clients=(one,))) == []


def test_a_stale_cri_socket_blocks_where_kubeadm_needs_it():
    dead = {"dead_sockets": ("/run/dockershim.sock",)}
    for name, severity in (("cp1", "blocker"), ("w1", "warning")):
        stale = with_node(WHOLE, name, cri_socket="/var/run/dockershim.sock")
        [finding] = check_hosts(around(stale, name, **dead), route(NEW, node=name))
        assert (finding.check, finding.severity) == ("CriSocket", severity)
        assert f"cri-socket={CLEAN.socket}" in finding.fix
    respelled = with_node(WHOLE, "cp1", cri_socket="/var/run/containerd/containerd.sock")
    assert found(around(respelled)) == []


def test_the_socket_annotation_may_be_gone_once_kubeadm_retires_it():
    bare = with_node(WHOLE, "cp1", cri_socket="")
    assert found(around(bare)) == [("CriSocket", "blocker", 32)]
    assert found(around(bare), route("1.34.3")) == []
    stale = with_file(bare, "cp1", layout.INSTANCE_CONFIG, "containerRuntimeEndpoint: unix:///gone")
    findings = found(around(stale, dead_sockets=("/gone",)), route("1.34.3"))
    assert findings == [("CriSocket", "blocker", 34)]


def ending(name, **time):
    certificate = replace(CP1.machine.certificates[name], expires=WHOLE.taken + timedelta(**time))
    return with_machine(WHOLE, "cp1", certificates={name: certificate})


def test_a_certificate_matters_if_the_route_does_not_renew_it():
    soon = ending("apiserver", seconds=90)
    assert found(soon) == []
    assert found(soon, route(NEW, NEXT, renew=False)) == [("CertificateExpiry", "blocker", 33)]
    assert found(ending("ca", days=9)) == [("CertificateExpiry", "warning", None)]


def test_an_external_ca_lists_what_must_be_signed_elsewhere():
    snapshot = with_machine(cluster("cp1"), "cp1", signers=("etcd/ca", "front-proxy-ca"))
    plan = planned(snapshot)
    [finding] = [each for each in plan.findings if each.check == "ExternalCA"]
    assert not plan.blockers
    assert "admin.conf, apiserver, " in finding.message
    assert "etcd/peer" not in finding.message
    assert all("--certificate-renewal=false" in run.arguments for run in steps(plan, Kubeadm))


def test_a_stray_manifest_is_named_as_the_one_that_runs():
    path = layout.path_of(layout.SCHEDULER)
    snapshot = with_file(WHOLE, "cp1", f"{path}.bak", CP1.text(path))
    snapshot = with_file(snapshot, "cp1", path, CP1.text(path).replace("elect=true", "elect=false"))
    for name in ("vip.yaml", "vip.yaml~"):
        snapshot = with_file(snapshot, "cp1", f"{layout.MANIFESTS}/{name}", "metadata: {name: vip}")
    stray, twin = (each for each in check_files(snapshot, HOPS) if each.check == "StrayManifest")
    assert (stray.severity, stray.hop, twin.severity) == ("blocker", NEW, "warning")
    assert "and runs in place" in stray.message


@pytest.mark.parametrize(
    ("text", "severities"),
    [
        (CP1.text(layout.path_of(layout.ETCD)) + "---\nkind: Pod\n", ["blocker"]),
        ("metadata: {name: etcd-backup}\n---\nmetadata: {name: other}\n", ["warning"]),
        ("Ask before you edit these.\n", ["warning"]),
        ("", []),
    ],
    ids=["etcd and more", "two documents", "notes", "empty"],
)
def test_a_stray_file_that_cannot_be_parsed_is_not_taken_to_be_harmless(text, severities):
    snapshot = with_file(WHOLE, "cp1", f"{layout.MANIFESTS}/stray", text)
    strays = [each for each in check_files(snapshot, HOPS) if each.check == "StrayManifest"]
    assert [each.severity for each in strays] == severities
    assert all(each.waivable for each in strays)


def with_member(snapshot, **fields):
    return with_node(snapshot, "cp1", etcd=(replace(CP1.etcd[0], **fields),))


def test_etcd_near_its_quota_warns():
    full = with_member(WHOLE, size=int(1.9 * GIB), used=GIB // 2)
    [finding] = check_etcd(full, HOPS)
    assert (finding.check, finding.severity) == ("EtcdQuota", "warning")
    assert "defrag" in finding.fix
    assert found(with_flags(full, "cp1", layout.ETCD, f"--quota-backend-bytes={8 * GIB}")) == []


def test_a_member_with_no_node_is_named_as_etcdctl_does():
    peers = (EtcdPeer("255", "cp9", learner=True),)
    stacked = with_member(WHOLE, members=(*CP1.etcd[0].members, "255"), peers=peers)
    [blocker] = [each for each in check_health(stacked, True) if each.severity == "blocker"]
    assert "cp9 (ff, a learner)" in blocker.message
    assert found(stacked) == []

    files = {p: file for p, file in CP1.machine.files.items() if p != layout.path_of(layout.ETCD)}
    external = with_node(stacked, "cp1", machine=replace(CP1.machine, files=files))
    assert found(external) == [("EtcdLearner", "warning", 32)]


@pytest.mark.parametrize(
    "text",
    [
        '[Service]\nEnvironment="HTTPS_PROXY=http://ops:hunter2@proxy:3128" "NO_PROXY=a"\n',
        "[Service]\nEnvironment=https_proxy=http://ops:a/hunter2@proxy:3128\n",
        'HTTP_PROXY="ops:hunter2@proxy:3128"\n',
        "HTTP_PROXY='http://hunter2@proxy:3128'\n",
        "AWS_SECRET_ACCESS_KEY=hunter2\nHTTP_PROXY=http://proxy:3128\n",
    ],
)
def test_a_saved_snapshot_holds_no_password_of_the_kubelets(tmp_path, text):
    node = with_file(WHOLE, "cp1", "/etc/default/kubelet", text).nodes[0]
    save(tmp_path / "saved", replace(WHOLE, nodes=(node,), objects={}, renders={}, proofs={}))
    saved = load_snapshot(tmp_path / "saved").nodes[0].text("/etc/default/kubelet")
    assert "hunter2" not in saved
    assert "proxy:3128" in saved
