"""The Node of a joining machine. It is made first, so that no pod lands there before its taints."""

import re
from collections.abc import Iterator

from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.model import layout
from kubehop.model.cluster.snapshot import JOINING_MARK, Node
from kubehop.model.value import Document

# These describe one machine, or the state that it is in.
_OWN_LABEL = re.compile(
    r"((beta\.)?kubernetes\.io/(hostname|arch|os|instance-type)|node\.kubernetes\.io/instance-type"
    r"|(topology|failure-domain|feature\.node)\.[\w.-]+/.*|kubehop\.io/.*)"
)
_OWN_TAINT = re.compile(
    r"(node(\.cloudprovider)?\.kubernetes\.io|kubehop\.io)/.*|\w+ClusterAutoscaler"
)
_UNINITIALIZED = {"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true"}


def node_object(node: Node, model: Document) -> Document:
    """Return the Node to create. `model` is the model's."""
    name = model["metadata"]["name"]
    labels = {
        key: node.name if value == name else value
        for key, value in (model["metadata"].get("labels") or {}).items()
        if not _OWN_LABEL.fullmatch(key)
    }
    taints = [t for t in model["spec"].get("taints") or () if not _OWN_TAINT.fullmatch(t["key"])]
    taints = list({(t["key"], t["effect"]): t for t in (*taints, *_startup_taints(node))}.values())
    annotations = {JOINING_MARK: name}
    if node.cri_socket:
        annotations[layout.SOCKET_ANNOTATION] = node.cri_socket
    return {
        "metadata": {"name": node.name, "labels": labels, "annotations": annotations},
        "spec": {"taints": taints},
        # Until the kubelet reports, this is how kubehop finds the machine and judges skew.
        "status": {
            "addresses": [{"type": "InternalIP", "address": node.address}],
            "nodeInfo": {"kubeletVersion": f"v{node.kubelet}", "architecture": node.arch},
        },
    }


def _startup_taints(node: Node) -> Iterator[Document]:
    """Yield the taints that a kubelet sets only on a Node that it creates itself."""
    if node.kubelet_flag("--cloud-provider") == "external":
        yield _UNINITIALIZED | {"effect": "NoSchedule"}
    if flagged := node.kubelet_flag("--register-with-taints"):
        for key, value, effect in re.findall(r"([^,=:]+)=?([^,:]*):(\w+)", flagged):
            yield {"key": key, "value": value, "effect": effect}
    else:
        yield from with_drop_ins(node).get("registerWithTaints") or ()


def described(node: Document) -> str:
    labels = [f"{key}={value}" for key, value in sorted(node["metadata"]["labels"].items())]
    taints = [f"{each['key']}:{each['effect']}" for each in node["spec"]["taints"]]
    return f"labels {', '.join(labels) or 'none'}; taints {', '.join(taints) or 'none'}"
