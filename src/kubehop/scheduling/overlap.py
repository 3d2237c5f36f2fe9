"""Which steps of an upgrade may run side by side. No two of them stop a control-plane node."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from kubehop.facts.endpoints import advertised
from kubehop.model import layout
from kubehop.model.cluster.environment import HostEnvironment
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Confirm, Roll, Step, Swap, SwitchAddons, Update, Workers


class Overlap(NamedTuple):
    """Steps that run in order, and the step after them, which starts with the first."""

    ahead: Sequence[Step]
    beside: Roll | Workers | Update
    """Of a `Roll`, only the drain overlaps."""


def overlap_of(
    steps: Sequence[Step],
    nodes: Mapping[str, Node],
    environment: HostEnvironment | None,
    limits: Limits,
) -> Overlap | None:
    """Return the overlap that these steps begin with, if any."""
    if not _api_stays(nodes, environment) or _wants_one_at_a_time(limits):
        return None
    match steps:
        case [Swap() as swap, Roll() as roll, *_] if swap.restart and _is_spare(roll, nodes):
            return Overlap([swap], roll)
        case [Confirm() as confirm, *_] if not confirm.first.hide:
            return _with_kube_proxy(steps)
        case [Roll(), *_]:
            return _with_workers(steps, nodes)
    return None


def _with_kube_proxy(steps: Sequence[Step]) -> Overlap | None:
    """Every API server is new by now, and kubeadm is kept off kube-proxy."""

    def is_apart(step: Step) -> bool:
        own = (layout.PROXY, layout.PROXY_CONFIG)
        return isinstance(step, SwitchAddons) or (isinstance(step, Update) and step.key not in own)

    ahead = [steps[0], *takewhile(is_apart, steps[1:])]
    match steps[len(ahead) :]:
        case [Update(key=layout.PROXY) as proxy, *_]:
            return Overlap(ahead, proxy)
    return None


def _with_workers(steps: Sequence[Step], nodes: Mapping[str, Node]) -> Overlap | None:
    """Skew lets a worker follow the API servers, whatever the control plane's kubelets run."""
    ahead = list(takewhile(lambda step: isinstance(step, Roll) and _is_spare(step, nodes), steps))
    planes = [node for node in nodes.values() if node.control_plane]
    match ahead[:1], steps[len(ahead) :]:
        case [Roll(swap=Swap(kubelet=new))], [Workers() as workers, *_]:
            is_proven = any(node.kubelet == new for node in planes)
            return Overlap(ahead, workers) if is_proven else None
    return None


def _is_spare(roll: Roll, nodes: Mapping[str, Node]) -> bool:
    """Whether it only upgrades a control-plane node, which takes no room from the workers' pods."""
    node, new = nodes[roll.node], roll.swap.kubelet if roll.swap else None
    is_upgrade = new is not None and node.kubelet < new and not roll.upkeep
    return is_upgrade and node.control_plane and node.reserved


def _api_stays(nodes: Mapping[str, Node], environment: HostEnvironment | None) -> bool:
    """Whether every known client still has an API while one control-plane node restarts."""
    planes = [node for node in nodes.values() if node.control_plane and node.machine]
    if len(planes) < 3 or not environment or environment.unread_clients:
        return False
    owns = [{node.address, advertised(node)[0]} for node in planes]
    return not any(own.issuperset(each.addresses) for own in owns for each in environment.clients)


def _wants_one_at_a_time(limits: Limits) -> bool:
    """These promise an order of nodes, or ask a question before each one."""
    hooks = (limits.before_node, limits.after_node, limits.while_drained)
    return any((*hooks, limits.gates, limits.zone_label, limits.only_canaries))
