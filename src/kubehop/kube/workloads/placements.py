"""Find the workloads and network objects that select a node label or tolerate a taint."""

import re
from collections.abc import Collection, Iterator, Mapping

from kubehop.kube.client import Api
from kubehop.model.cluster.usage import Placement, Selecting
from kubehop.model.value import Document, Value

WORKLOADS = {
    "CronJob": "/apis/batch/v1/cronjobs",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "Deployment": "/apis/apps/v1/deployments",
    "Job": "/apis/batch/v1/jobs",
    "Pod": "/api/v1/pods",
    "ReplicaSet": "/apis/apps/v1/replicasets",
    "ReplicationController": "/api/v1/replicationcontrollers",
    "StatefulSet": "/apis/apps/v1/statefulsets",
}
NETWORK = {
    "Calico BGPPeer": "/apis/crd.projectcalico.org/v1/bgppeers",
    "Calico GlobalNetworkPolicy": "/apis/crd.projectcalico.org/v1/globalnetworkpolicies",
    "Calico IPPool": "/apis/crd.projectcalico.org/v1/ippools",
    "CiliumBGPPeeringPolicy": "/apis/cilium.io/v2alpha1/ciliumbgppeeringpolicies",
    "CiliumClusterwideNetworkPolicy": "/apis/cilium.io/v2/ciliumclusterwidenetworkpolicies",
    "MetalLB BGPAdvertisement": "/apis/metallb.io/v1beta1/bgpadvertisements",
    "MetalLB BGPPeer": "/apis/metallb.io/v1beta1/bgppeers",
    "MetalLB L2Advertisement": "/apis/metallb.io/v1beta1/l2advertisements",
}
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class _Owner(Value, frozen=True):
    kind: str


class _Metadata(Value, frozen=True):
    name: str
    namespace: str = ""
    owner_references: tuple[_Owner, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")


class _Term(Value, frozen=True):
    match_expressions: tuple[Document, ...] = ()


class _Required(Value, frozen=True):
    node_selector_terms: tuple[_Term, ...] | None = None


class _NodeAffinity(Value, frozen=True):
    required_during_scheduling_ignored_during_execution: _Required = _Required()


class _Affinity(Value, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _Taint(Value, frozen=True):
    """A taint or a toleration."""

    key: str = ""
    effect: str = ""


class _Spec(Value, frozen=True):
    """The spec of a node, of a pod, or of anything that holds a pod template."""

    template: "_Object | None" = None
    job_template: "_Object | None" = None
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    tolerations: tuple[_Taint, ...] = ()
    taints: tuple[_Taint, ...] = ()


class _Object(Value, frozen=True):
    spec: _Spec = _Spec()


class _Status(Value, frozen=True):
    completion_time: str | None = None


class _Named(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Custom(Value, frozen=True):
    metadata: _Metadata
    spec: object = None


async def placements(api: Api, kind: str, keys: Collection[str]) -> list[Placement]:
    """List the workloads of that kind that name one of the keys and have no owning workload."""
    matching = []
    chosen = _UNFINISHED if kind == "Pod" else None
    for each in await api.list(WORKLOADS[kind], _Named, fieldSelector=chosen):
        owners = {owner.kind for owner in each.metadata.owner_references}
        if owners & {*WORKLOADS, "Node"} or each.status.completion_time:
            continue
        spec = each.spec
        while inner := spec.job_template or spec.template:
            spec = inner.spec
        terms = _terms(spec)
        tolerated = tuple(t.key for t in spec.tolerations if t.effect in ("", "NoSchedule"))
        named = {e.get("key") for term in terms for e in term["matchExpressions"]}
        if any(key in named or key in tolerated for key in keys):
            matching.append(Placement(f"{kind} {each.metadata.title}", terms, tolerated))
    return matching


async def selecting(api: Api, kind: str, labels: Mapping[str, str]) -> list[Selecting]:
    """List the objects whose selectors name a label. `labels` maps each to its successor.

    Calico's selectors are a language of their own, so they are searched word by word.
    """
    matching = []
    for each in await api.list(NETWORK[kind], _Custom):
        selectors = [set(re.findall(r"[\w./-]+", text)) for text in _selectors(each.spec)]
        for label, successor in labels.items():
            if naming := [words for words in selectors if label in words]:
                ready = all(successor in words for words in naming)
                matching.append(Selecting(f"{kind} {each.metadata.title}", label, ready))
    return matching


async def tainted(api: Api, taints: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """For each taint, name the nodes on which kubeadm will replace it with its successor.

    kubeadm does that only on nodes that carry the label of the successor's name.
    """
    names = {}
    for taint, successor in taints.items():
        nodes = await api.list("/api/v1/nodes", _Named, labelSelector=successor)
        old, new = _Taint(taint, "NoSchedule"), _Taint(successor, "NoSchedule")
        names[taint] = tuple(
            node.metadata.name
            for node in nodes
            if old in node.spec.taints and new not in node.spec.taints
        )
    return names


def _terms(spec: _Spec) -> tuple[Document, ...]:
    """Return a pod's required node selector terms.

    Comparisons of numbers and of fields are left out, which can only widen a term.
    """
    required = spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    always = [
        {"key": key, "operator": "In", "values": [value]}
        for key, value in (spec.node_selector or {}).items()
    ]
    return tuple(
        {
            "matchExpressions": always
            + [e for e in term.match_expressions if e.get("operator") not in ("Gt", "Lt")]
        }
        for term in required.node_selector_terms or [_Term()]
    )


def _selectors(spec: object) -> Iterator[str]:
    pending = [spec]
    while pending:
        held = pending.pop()
        if isinstance(held, list):
            pending += held
        for key, value in held.items() if isinstance(held, dict) else ():
            if "selector" in key.lower():
                yield str(value)
            else:
                pending.append(value)
