"""Reading an untouched cluster, and every way of being refused with nothing changed."""

import os
import shutil
import sys

import pytest

import kubehop as api
from kubehop.lab.shell import wait_for
from tests.real_cluster import as_json, fingerprint, kubehop, pid, settle

pytestmark = pytest.mark.real
APPLY = ("upgrade", "apply", "1.32.3", "--yes")


@pytest.fixture(scope="module")
def lab(shared_lab):
    lab = shared_lab.get(new=True, will_change=False)
    before = fingerprint(lab)
    yield lab
    assert fingerprint(lab) == before


def test_status_has_every_component(lab):
    status = as_json(lab, "status")
    servers = [node for node in status["nodes"] if node["controlPlane"]]
    assert [node["kubelet"] for node in status["nodes"]] == ["1.31.4"] * 5
    for part in ("apiserver", "controllerManager", "scheduler"):
        assert [node[part] for node in servers] == ["1.31.4"] * 3
    members = [member for node in servers for member in node["etcd"]]
    assert sorted((each["leader"], each["problem"]) for each in members) == [
        (False, ""),
        (False, ""),
        (True, ""),
    ]
    assert (status["furthest"], status["limitedBy"]) == ("1.34", ["w1", "w2"])


def test_the_diff_to_the_running_version_is_empty(lab):
    assert kubehop(lab, "upgrade", "diff", "v1.31.4").stdout == ""


@pytest.mark.long
def test_the_python_api_plans(lab):
    program = (
        "import pathlib, sys, kubehop as k\n"
        "cluster = k.Connection(ssh_config=pathlib.Path(sys.argv[1]), binaries=sys.argv[2])\n"
        "request = k.Request(k.Version.parse('1.32'), waivers=('SystemVerification',))\n"
        "plan = k.plan_upgrade(cluster, request)\n"
        "print(plan.request.target, len(plan.blockers), len(plan.edits), plan.route.drains)"
    )
    done = lab.run(sys.executable, "-c", program, lab.ssh_config, lab.binaries_url)
    assert done.stdout == "1.32.3 0 0 2\n", done.stderr
    assert all(hasattr(api, name) for name in api.__all__)


@pytest.mark.long
@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (("upgrade", "apply", "1.32.x", "--yes"), 2, "not a Kubernetes version"),
        ((*APPLY, "--kubeconfig", "/nonexistent"), 2, "/nonexistent"),
        (("upgrade", "apply", "1.30.3", "--yes"), 3, "downgrade"),
        (("upgrade", "apply", "1.32.99", "--yes"), 3, "v1.32.99/bin/linux/amd64/kubeadm"),
        (APPLY[:-1], 3, "Pass --yes"),
    ],
)
def test_a_bad_request_is_refused(lab, args, code, said):
    assert said in kubehop(lab, *args, exits=code).stderr


@pytest.mark.long
def test_an_unreachable_api_is_refused(lab, tmp_path):
    (tmp_path / "config").write_text(lab.kubeconfig.read_text().replace(":6443", ":1"))
    done = kubehop(lab, *APPLY, "--kubeconfig", tmp_path / "config", exits=3)
    assert "is not answering" in done.stderr


def test_unknown_keys_and_wrong_or_silent_machines_are_refused_at_once(lab, tmp_path):
    keys = lab.known_hosts.read_text().splitlines(keepends=True)
    (tmp_path / "known").write_text("".join(key for key in keys if not key.startswith("cp1")))
    (tmp_path / "ssh").write_text(
        f"Host cp2\n Port 1\nHost cp3\n HostName {lab.address('w1')}\n HostKeyAlias w1\n"
        + lab.ssh_config.read_text().replace(str(lab.known_hosts), str(tmp_path / "known"))
    )
    lines = kubehop(lab, *APPLY, "--ssh-config", tmp_path / "ssh", exits=3).stderr.splitlines()
    assert any("cp1" in line and "host key" in line for line in lines)
    assert any("cp2" in line and "refused" in line for line in lines)
    assert any("cp3: the machine that SSH reached is 'w1'" in line for line in lines)


@pytest.mark.long
def test_a_wrong_digest_is_refused(lab, tmp_path):
    shutil.copytree(lab.binaries_dir / "release", tmp_path / "release", copy_function=os.symlink)
    digest = tmp_path / "release/v1.32.3/bin/linux/amd64/kubelet.sha256"
    digest.unlink()
    digest.write_text("0" * 64)
    done = kubehop(lab, *APPLY, "--binaries", tmp_path, "--skip-phases=stage/images", exits=3)
    assert "not the published" in done.stderr


@pytest.mark.long
def test_pods_that_a_drain_would_destroy_block_until_waived(lab):
    volume = '{"spec": {"nodeName": "w1", "volumes": [{"name": "data", "emptyDir": {}}]}}'
    lab.kubectl("run", "bare", "--image=registry.k8s.io/pause:3.10", f"--overrides={volume}")
    try:
        plan = as_json(lab, "upgrade", "plan", "1.32.3", "--waive", "BarePod", exits=3)
    finally:
        lab.kubectl("delete", "pod/bare", "--grace-period=1")
    found = {f["check"]: f["severity"] for f in plan["findings"] if f["subject"] == "default/bare"}
    assert found == {"BarePod": "waived", "EmptyDirData": "blocker"}


@pytest.mark.long
def test_an_unhealthy_etcd_is_refused(lab):
    """An alarm makes it so without a restart, which would change the fingerprint."""
    pki = "/etc/kubernetes/pki/etcd"
    etcdctl = (
        f"kubectl --kubeconfig=/dev/null --server=https://127.0.0.1:2379 "
        f"--certificate-authority={pki}/ca.crt --client-certificate={pki}/peer.crt "
        f"--client-key={pki}/peer.key create -f - --raw /v3/maintenance/alarm"
    )
    [member] = as_json(lab, "status")["nodes"][1]["etcd"]
    alarm = '{"action": "%s", "memberID": "' + member["id"] + '", "alarm": "NOSPACE"}'
    lab.ssh("cp1", etcdctl, stdin=alarm % "ACTIVATE")
    try:
        done = kubehop(lab, *APPLY, exits=3)
    finally:
        lab.ssh("cp1", etcdctl, stdin=alarm % "DEACTIVATE")
    assert "[EtcdUnhealthy]" in done.stderr
    wait_for(lambda: None if pid(lab, "cp1", "kube-scheduler") else "the scheduler", seconds=60)
    settle(lab)
