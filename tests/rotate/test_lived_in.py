"""Rotations on clusters in memory whose files are not as kubeadm has left them."""

from kubehop import yamlio
from kubehop.model import layout
from tests.goals import commands
from tests.memory.secured import build, chains
from tests.rotate.runs import ONE, originals_on, run


def test_a_kubelet_gets_a_new_certificate_although_its_kubeconfig_embeds_another(tmp_path):
    """It prefers the one in its folder. Before 1.17, `kubeadm init` left the first node so."""
    cluster = build.cluster(*ONE)
    node = cluster.machines["cp1"]
    config = yamlio.load(node.text(layout.KUBELET_CONF), "kubelet.conf")
    halves = map(chains.encoded, chains.blocks(node.text(build.KUBELET_CLIENT)))
    names = ("client-certificate-data", "client-key-data")
    config["users"][0]["user"] = dict(zip(names, halves, strict=True))
    node.write(layout.KUBELET_CONF, yamlio.dump(config))
    run(commands.CAS, cluster, tmp_path)
    assert originals_on(node, cluster) == {"pki/sa.key", "pki/sa.pub"}
