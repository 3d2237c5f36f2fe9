"""The cluster of a well-known report, whose `kubeadm upgrade diff` showed its flags as removed."""

from kubehop.lab.exercise import hand_edits
from kubehop.model import layout
from tests import real_cluster as real

CIDR_FLAGS = ("--cluster-cidr=10.244.0.0/16", "--allocate-node-cidrs=true")
ETCD_FLAGS = ("--etcd-servers", "--etcd-cafile", "--etcd-certfile", "--etcd-keyfile")


def make(lab, target):
    """The lab must have a second address. OIDC flags are the caller's to add."""
    real.edit_stored_config(lab, lambda config: config["networking"].pop("podSubnet", None))
    hand_edits.edit_file(lab, "cp1", layout.path_of(layout.CONTROLLER_MANAGER), _reverse_mounts)
    for node in lab.nodes:
        real.install_kubeadm(lab, node, target)


def assert_not_in_diff(plan):
    labels = [label for _, label in real.changed_labels(plan)]
    assert labels
    assert not [label for label in labels if label.startswith(("--", "mount", "volume", "annot"))]


def assert_running(lab):
    assert hand_edits.ISSUER in real.argv(lab, "cp1", layout.APISERVER)
    for node in real.control_planes(lab):
        assert lab.advertise_address(node) != lab.address(node)
        address = f"--advertise-address={lab.advertise_address(node)}"
        assert address in real.argv(lab, node, layout.APISERVER)
        assert set(CIDR_FLAGS) <= set(real.argv(lab, node, layout.CONTROLLER_MANAGER))


def _reverse_mounts(pod):
    pod["spec"]["volumes"].reverse()
    pod["spec"]["containers"][0]["volumeMounts"].reverse()
