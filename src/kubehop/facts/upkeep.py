"""Which runtime a node has, and what of an upkeep it still needs."""

import re

from msgspec.structs import replace

from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.request import Upkeep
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
