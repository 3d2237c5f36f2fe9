"""At which hop of a route something happens, so that a finding can say where it bites."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kubehop.model.planning.plan import Hop
from kubehop.model.planning.steps import Confirm, Kubeadm, Roll, Swap
from kubehop.model.version import Version

S = TypeVar("S", Kubeadm, Roll, Swap)


def first_hops(
    hops: Sequence[Hop], kind: type[S], counts: Callable[[S], bool] = lambda _: True
) -> dict[str, Version]:
    """By node, the hop of its first such step, in the order of those steps."""
    first: dict[str, Version] = {}
    for hop in hops:
        for step in hop.all_steps:
            if isinstance(step, kind) and counts(step):
                first.setdefault(step.node, hop.version)
    return first


def first_drains(hops: Sequence[Hop]) -> dict[str, Version]:
    return first_hops(hops, Roll, lambda roll: roll.drain)


def kubeadm_hops(hops: Sequence[Hop]) -> list[Version]:
    """The hops at which `kubeadm upgrade apply` runs, with its test Job and its migrations."""
    return [hop.version for hop in hops if any(isinstance(step, Confirm) for step in hop.steps)]
