"""Find the hop at which something first happens, so that a finding can name it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm, Kubeadm, Roll, Swap
from kubehop.model.version import Version

S = TypeVar("S", Kubeadm, Roll, Swap)


def first_hops(
    hops: Sequence[Hop], kind: type[S], counts: Callable[[S], bool] = lambda _: True
) -> dict[str, Version]:
    """Return, by node, the hop of its first step of that kind. Nodes are in step order."""
    first: dict[str, Version] = {}
    for hop in hops:
        for step in hop.all_steps:
            if isinstance(step, kind) and counts(step):
                first.setdefault(step.node, hop.version)
    return first


def first_drains(hops: Sequence[Hop]) -> dict[str, Version]:
    return first_hops(hops, Roll, lambda roll: roll.drain)


def kubeadm_hops(hops: Sequence[Hop]) -> list[Version]:
    """List the hops that run `kubeadm upgrade apply`, with its test Job and its migrations."""
    return [hop.version for hop in hops if any(isinstance(step, Confirm) for step in hop.steps)]
