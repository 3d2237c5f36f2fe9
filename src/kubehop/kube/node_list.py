"""Versions from a saved `kubectl get nodes -o json` or `-o yaml`, for routes without a cluster."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.facts.pools import OS_LABEL
from kubehop.model.layout import ROLES
from kubehop.model.planning.route import NodeVersions, Versions
from kubehop.model.value import Value
from kubehop.model.version import Version

MAX_BYTES = 256 * 2**20

_NODE_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
_SAVE_AGAIN = "Save the output of `kubectl get nodes -o json` and give that file."

# Building 5,000 whole nodes from YAML is far too slow. In kubectl's layout a line's column
# tells its depth, even within long text, so the few lines that matter can be picked out first.
_KUBECTL_LAYOUT = re.compile(r"\nitems:\n- apiVersion: v1\n  kind: Node\n  metadata:\n    \w")
_NEEDED_LINE = re.compile(
    r"""\n(?:
        [^ \n]
      | [ ]{2} (?:kind|metadata|status):
      | [ ]{4} (?:annotations|labels|name|nodeInfo):
      | [ ]{6} ["']? (?:architecture|kubernetes\.io/os) ["']? :
      | [ ]{6} ["']? (?:kubeletVersion|node-role\.kubernetes\.io/(?:control-plane|master)) ["']? :
    ).*""",
    re.VERBOSE,
)


class _Metadata(Value, frozen=True):
    name: str
    labels: dict[str, object] | None = None


class _NodeInfo(Value, frozen=True):
    kubelet_version: str = ""
    architecture: str = ""


class _Status(Value, frozen=True):
    node_info: _NodeInfo = _NodeInfo()


class _Node(Value, frozen=True):
    metadata: _Metadata
    kind: str = "Node"
    status: _Status = _Status()


class _NodeList(Value, frozen=True):
    items: list[_Node]
    kind: Literal["List", "NodeList"]
    """kubectl prints it after the items, so a file that was cut short lacks it."""


class ListedNodes(NamedTuple):
    versions: Versions
    architectures: dict[str, str]
    """By node, for those that run Linux."""

    @property
    def windows(self) -> set[str]:
        return {node.name for node in self.versions.nodes} - self.architectures.keys()


def read_nodes(path: Path) -> ListedNodes:
    """Read a saved node list. Each API server is assumed to match its node's kubelet."""
    text = yamlio.read_text(path, MAX_BYTES)
    try:
        listed = _from_json(text) if re.match(r"\s*\{", text) else _from_yaml(text, str(path))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a whole list of nodes: {error}. {_SAVE_AGAIN}") from None
    nodes = tuple(_versions(node, path) for node in listed.items)
    if not any(node.control_plane for node in nodes):
        raise InputError(f"{path} lists no node with the label {ROLES[0]}. {_SAVE_AGAIN}")
    [(name, count)] = Counter(node.name for node in nodes).most_common(1)
    if count > 1:
        raise InputError(f"{path} lists node {name} {count} times. {_SAVE_AGAIN}")
    architectures = {
        node.metadata.name: node.status.node_info.architecture
        for node in listed.items
        if (node.metadata.labels or {}).get(OS_LABEL) != "windows"
    }
    return ListedNodes(Versions(nodes, kube_proxy=None, stored=None), architectures)


def _from_json(text: str) -> _NodeList:
    return msgspec.json.decode(text, type=_NodeList)


def _from_yaml(text: str, source: str) -> _NodeList:
    if _KUBECTL_LAYOUT.search(text):
        # Only the whole text can tell an error's line.
        with suppress(InputError):
            needed = "".join(_NEEDED_LINE.findall(f"\n{text}"))
            return msgspec.convert(yamlio.load(needed, source), _NodeList)
    if len(text) > yamlio.MAX_BYTES:
        raise InputError(
            f"{source} is over {yamlio.MAX_BYTES // 2**20} MiB of YAML, and not as kubectl prints "
            f"it. {_SAVE_AGAIN}"
        )
    return msgspec.convert(yamlio.load(text, source), _NodeList)


def _versions(node: _Node, path: Path) -> NodeVersions:
    name, reported = node.metadata.name, node.status.node_info.kubelet_version
    if node.kind != "Node" or not _NODE_NAME.fullmatch(name):
        raise InputError(f"{path}: {node.kind!r} named {name!r} is not a node. {_SAVE_AGAIN}")
    kubelet = Version.reported(reported)
    if kubelet is None or kubelet.major != 1:
        raise InputError(
            f"{path}: node {name} gives {reported!r} as its kubelet's version. "
            "Start its kubelet or delete the Node, and save the list again."
        )
    control_plane = any(role in (node.metadata.labels or ()) for role in ROLES)
    return NodeVersions(name, control_plane, kubelet, kubelet if control_plane else None)
