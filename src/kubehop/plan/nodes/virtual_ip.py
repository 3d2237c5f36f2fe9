"""The static pod that may hold the API's address, and should let go of it before a swap."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from kubehop.checks.files import other_pods
from kubehop.facts.endpoints import advertised, identity
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.value import Document

_HOLDER = re.compile(r"kube-vip|keepalived")
_CONTAINER = re.compile(r"[a-z0-9][a-z0-9-]*")


class VirtualIp(NamedTuple):
    host: str
    """The name or address in `controlPlaneEndpoint`."""
    container: str
    peers: dict[str, str]
    """By node, the container that can take the address over."""


def virtual_ip_of(snapshot: Snapshot, node: Node) -> VirtualIp | None:
    """Return the virtual IP that goes silent while this node's API server is away, if any."""
    containers = {each.name: found for each in snapshot.control_planes if (found := _holder(each))}
    own = containers.pop(node.name, None)
    endpoint = _endpoint(snapshot)
    if not own or not containers or not endpoint or endpoint[0] in identity(node):
        return None
    (name, program), (host, port) = own, endpoint
    # On another port a load balancer answers. kube-vip needs its own API server all the same.
    if program == "keepalived" and port not in (None, advertised(node)[1]):
        return None
    return VirtualIp(host, name, {peer: container for peer, (container, _) in containers.items()})


def holders_among(nodes: Iterable[Node]) -> list[str]:
    """Name the nodes that run kube-vip or keepalived as a static pod."""
    return [node.name for node in nodes if _holder(node)]


def _endpoint(snapshot: Snapshot) -> tuple[str, int | None] | None:
    try:
        url = urlsplit(f"//{snapshot.cluster_configuration.get('controlPlaneEndpoint') or ''}")
        return (url.hostname, url.port) if url.hostname else None
    except ValueError:
        return None


def _holder(node: Node) -> tuple[str, str] | None:
    """Return the name of the node's container of kube-vip or keepalived, and which one it is."""
    for _, _, pod in other_pods(node.machine) if node.machine else ():
        try:
            if found := _holder_in(pod["spec"]):
                return found
        except (LookupError, TypeError, AttributeError):  # The kubelet runs no such pod.
            continue
    return None


def _holder_in(spec: Document) -> tuple[str, str] | None:
    # All of the pod's processes are stopped, so it must hold nothing else, and must start again.
    [container, *others] = spec["containers"] or [{}]
    if others or not spec.get("hostNetwork") or spec.get("restartPolicy", "Always") != "Always":
        return None
    name = container["name"]
    program = _HOLDER.search(f"{name} {container['image'].rpartition('/')[2]}")
    return (name, program[0]) if program and _CONTAINER.fullmatch(name) else None
