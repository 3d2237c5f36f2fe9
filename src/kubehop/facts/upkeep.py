"""Which runtime a node has, and what of an upkeep it still needs."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import Roll
from kubehop.model.version import Version


def leading_version(text: str) -> Version | None:
    """Parse the version at the start of text such as `1.6.20~ds1` or `4.18.0-553.el8`."""
    match = re.match(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", text)
    return Version(*(int(part or 0) for part in match.groups())) if match else None


def containerd_version(node: Node) -> Version | None:
    name, _, number = node.runtime.partition("://")
    return leading_version(number) if name == "containerd" else None


def upkeep_left(node: Node, upkeep: Upkeep | None) -> Upkeep | None:
    if not upkeep:
        return None
    if upkeep.runtime == containerd_version(node):
        upkeep = replace(upkeep, runtime=None)
    if node.text(layout.UPKEEP) == upkeep.mark:
        upkeep = replace(upkeep, script="", reboot="never")
    return upkeep if upkeep.description else None


def upkeep_by_node(hops: Sequence[Hop]) -> dict[str, Upkeep]:
    """Return what a plan does to each host. A host gets all of it in one roll."""
    rolls = (step for hop in hops for step in hop.all_steps if isinstance(step, Roll))
    return {roll.node: roll.upkeep for roll in rolls if roll.upkeep}
