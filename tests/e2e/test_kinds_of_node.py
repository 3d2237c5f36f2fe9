"""A minor and a restore on each kind of node that the lab's options make."""

import re

import pytest

from kubehop.lab.cluster import Spec
from kubehop.lab.exercise.probe import Probe
from kubehop.model import layout
from tests import real_cluster as real
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e

OLD, NEW = "1.31.4", "1.32.3"


def booted(control_planes=1, workers=1, **kind):
    return real.booted(Spec(OLD, control_planes, workers, upgrade_to=[NEW], **kind))


def upgrade(lab):
    said = kubehop(lab, "upgrade", "apply", NEW, "--yes").stdout
    # Every lab has these two. Any other would be a false alarm about the kind of node.
    assert set(re.findall(r"warning (\w+):", said)) <= {"CgroupV1", "EtcdImageTag"}
    assert set(real.running_versions(lab).values()) == {NEW}
    assert real.cordoned(lab) == []


def restore(lab):
    lab.kubectl("create", "configmap", "later")
    kubehop(lab, "backup", "restore", min((lab.folder / "backups").glob("2*/")), "--yes")
    assert set(real.running_versions(lab).values()) == {OLD}
    assert "later" not in lab.kubectl("get", "configmaps")


def on_every_node(lab, script):
    """The lines that the script prints, which must be the same on all nodes."""
    [said] = {lab.ssh(node, script) for node in lab.nodes}
    return said.splitlines()


def test_kubespray():
    def assert_layout_is_kept():
        assert on_every_node(lab, "readlink /etc/kubernetes/pki") == ["/etc/kubernetes/ssl"]
        assert on_every_node(lab, "which -a kubelet") == ["/usr/local/bin/kubelet"]
        assert "--config=/etc/kubernetes/kubelet-config.yaml" in real.argv(lab, "w1", "kubelet")
        server = "grep -o 'server: .*' /etc/kubernetes/kubelet.conf"
        assert on_every_node(lab, server) == ["server: https://127.0.0.1:6443"]
        assert (
            "https://127.0.0.1:6443"
            in real.get(lab, layout.PROXY_CONFIG)["data"]["kubeconfig.conf"]
        )
        assert real.pid(lab, "w1", "haproxy")

    with booted(kubespray=True) as lab:
        upgrade(lab)
        assert_layout_is_kept()
        restore(lab)
        assert_layout_is_kept()


def test_linked_kubelet_dir():
    with booted(linked_kubelet_dir=True) as lab:
        upgrade(lab)
        restore(lab)
        assert on_every_node(lab, "readlink /var/lib/kubelet") == ["/var/second-disk/kubelet"]


def test_dnf():
    with booted(packaged=True, dnf=True) as lab:
        upgrade(lab)
        listed = "rpm --query --queryformat '%{EVR}\\n' kubeadm kubectl kubelet"
        assert on_every_node(lab, listed) == [f"{NEW}-1.1"] * 3
        assert on_every_node(lab, "rpm --verify kubeadm kubectl kubelet") == []
        assert set(on_every_node(lab, "cat /etc/yum.repos.d/kubernetes.repo")) >= {
            f"baseurl={lab.binaries_url}/core:/stable:/v1.32/rpm/",
            "exclude=kubeadm kubelet kubectl",
        }
        restore(lab)


def test_ipv6():
    with booted(ipv6=True) as lab:
        assert on_every_node(lab, "ip -4 address show eth0") == []
        upgrade(lab)
        restore(lab)


def test_virtual_ip():
    def holders():
        return [
            node for node in lab.nodes if f"{lab.addresses.api}/" in lab.ssh(node, "ip address")
        ]

    with booted(3, 0, virtual_ip=True) as lab:
        assert len(holders()) == 1
        with Probe(lab) as probe:
            upgrade(lab)
        print(f"{probe.result.failed} of {probe.result.total} reads failed")
        assert probe.result.failed <= probe.result.total / 200
        restore(lab)
        assert len(holders()) == 1
        assert all(real.pid(lab, node, "keepalived") for node in lab.nodes)
