"""The part of a swap that renews or reissues certificates."""

from kubehop.diff.merge import apply_edits
from kubehop.host.job import Inputs
from kubehop.host.scripts import script
from kubehop.kubeadm.node_config import node_config
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.difference import Difference
from kubehop.model.planning.steps import Swap
from kubehop.model.value import Document
from kubehop.plan.certificates import NAMES


def certify_inputs(kubeadm: str, cluster: Document, pki: str, node: Node, step: Swap) -> Inputs:
    inputs: Inputs = {"certify": script("kubeadm/certify"), "kubeadm": kubeadm, "pki-dir": pki}
    if step.renew:
        inputs["renew.yaml"] = node_config(cluster, node, step.version)
    for name, names in step.reissue.items():
        settings = {("certificatesDir",): f"{layout.HOME}/job/pki", NAMES[name]: list(names)}
        changed = apply_edits(cluster, (Difference(k, "", None, v) for k, v in settings.items()))
        inputs[f"reissue/{name}.yaml"] = node_config(changed, node, step.version)
        for kind in ("crt", "key"):
            inputs[f"files/{name}-{kind}.path"] = f"{pki}/{name.replace('-', '/')}.{kind}"
            inputs[f"files/{name}-{kind}.mode"] = "600"
    return inputs
