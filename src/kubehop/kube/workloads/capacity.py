"""Read each node's capacity for pods, and the nodes that each volume is tied to."""

import math
from collections.abc import Mapping
from functools import lru_cache

from msgspec import field

from kubehop.config.units import amount
from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.model.cluster.snapshot import CORDON_MARK
from kubehop.model.cluster.workloads import CORDON, Amounts, Choice, NodeCapacity, Taint
from kubehop.model.value import Value

_BY_CONDITION = "node.kubernetes.io/"
"""Taints that come and go with a node's conditions, as when its kubelet restarts."""


class NodeSelector(Value, frozen=True):
    node_selector_terms: Choice = ()


class _Annotations(Value, frozen=True):
    our_cordon: str | None = field(default=None, name=CORDON_MARK)


class _Metadata(Value, frozen=True):
    name: str
    labels: dict[str, str] | None = None
    annotations: _Annotations = _Annotations()


class _NodeSpec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Value, frozen=True):
    allocatable: dict[str, str] | None = None


class _Node(Value, frozen=True):
    metadata: _Metadata
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()


class _Claim(Value, frozen=True):
    namespace: str = ""
    name: str = ""


class _Affinity(Value, frozen=True):
    required: NodeSelector = NodeSelector()


class _VolumeSpec(Value, frozen=True):
    claim_ref: _Claim = _Claim()
    node_affinity: _Affinity = _Affinity()


class _VolumeStatus(Value, frozen=True):
    phase: str = ""


class _Volume(Value, frozen=True):
    spec: _VolumeSpec
    status: _VolumeStatus = _VolumeStatus()


async def list_capacities(api: Api) -> tuple[NodeCapacity, ...]:
    return tuple(map(_capacity, await api.list("/api/v1/nodes", _Node)))


def _capacity(node: _Node) -> NodeCapacity:
    hard = [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"]
    lasting = [taint for taint in hard if not taint.key.startswith(_BY_CONDITION)]
    usable = lasting == hard and not node.spec.unschedulable
    if node.spec.unschedulable and node.metadata.annotations.our_cordon is None:
        lasting.append(CORDON)
    labels, allocatable = node.metadata.labels or {}, amounts(node.status.allocatable)
    return NodeCapacity(node.metadata.name, labels, tuple(lasting), allocatable, usable)


async def volume_reach(api: Api) -> dict[tuple[str, str], Choice]:
    """Return the nodes that each bound volume is tied to, by namespace and claim.

    A released volume is left out: it still names the claim that it once had.
    """
    volumes = await api.list("/api/v1/persistentvolumes", _Volume)
    bound = (volume.spec for volume in volumes if volume.status.phase == "Bound")
    return {
        (spec.claim_ref.namespace, spec.claim_ref.name): terms
        for spec in bound
        if (terms := spec.node_affinity.required.node_selector_terms)
    }


def amounts(quantities: Mapping[str, str] | None) -> Amounts:
    return {name: _thousandths(text) for name, text in (quantities or {}).items()}


@lru_cache(maxsize=4096)
def _thousandths(quantity: str) -> int:
    if (value := amount(quantity)) is None:
        raise RefusedError(f"The API server gave {quantity!r} as a quantity, which it is not.")
    return math.ceil(value * 1000)
