"""Find the name or address by which each client reaches the API, and resolve it."""

import asyncio
import ipaddress
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import urlsplit

from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.model import layout
from kubehop.model.cluster.environment import ApiClient
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.value import Value

_HOST = "KUBERNETES_SERVICE_HOST"
_CALICO = "metadata.name=kubernetes-services-endpoint"
_SECONDS = 5


class _Metadata(Value, frozen=True):
    name: str
    namespace: str


class _Variable(Value, frozen=True):
    name: str
    value: str = ""


class _Container(Value, frozen=True):
    env: tuple[_Variable, ...] = ()


class _Pod(Value, frozen=True):
    containers: tuple[_Container, ...]


class _Template(Value, frozen=True):
    spec: _Pod


class _Spec(Value, frozen=True):
    template: _Template


class _DaemonSet(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec


class _ConfigMap(Value, frozen=True):
    metadata: _Metadata
    data: dict[str, str] | None = None


async def list_clients(api: Api, snapshot: Snapshot) -> tuple[dict[str, str], str]:
    """Return the API host of each cluster-wide client, and the reason if some are unread."""
    if len(snapshot.control_planes) < 2:
        return {}, ""
    proxy = snapshot.data(layout.PROXY_CONFIG).get("kubeconfig.conf", "")
    endpoints = {
        "controlPlaneEndpoint": snapshot.cluster_configuration.get("controlPlaneEndpoint"),
        "kube-proxy": next(iter(re.findall(r"""server: *["']?([^\s"']+)""", proxy)), ""),
    }
    unread = ""
    try:
        # A network plugin that replaces kube-proxy cannot use the Service's address.
        for daemons in await api.list("/apis/apps/v1/daemonsets", _DaemonSet):
            env = (v for each in daemons.spec.template.spec.containers for v in each.env)
            value = next((variable.value for variable in env if variable.name == _HOST), "")
            endpoints[f"DaemonSet {daemons.metadata.namespace}/{daemons.metadata.name}"] = value
        for settings in await api.list("/api/v1/configmaps", _ConfigMap, fieldSelector=_CALICO):
            name = f"ConfigMap {settings.metadata.namespace}/{settings.metadata.name}"
            endpoints[name] = (settings.data or {}).get(_HOST)
    except RefusedError as error:
        unread = str(error)
    return {name: host for name, text in endpoints.items() if (host := _host_in(text))}, unread


def names_on(node: Node, shared: Mapping[str, str]) -> list[str]:
    """List the names that this node should resolve."""
    hosts = {*shared.values(), _kubelet_host(node)}
    return sorted(host for host in hosts if host and not _is_address(host))


def resolved(
    snapshot: Snapshot,
    shared: Mapping[str, str],
    views: Mapping[str, Mapping[str, Collection[str]]],
) -> Iterator[ApiClient]:
    """Yield each client with the addresses that its host resolves to.

    `views` holds what each node resolved. They may differ, through /etc/hosts.
    """

    def client(name: str, host: str, nodes: Collection[str]) -> ApiClient:
        addresses = {address for node in nodes for address in views[node].get(host, ())}
        return ApiClient(name, host, (host,) if _is_address(host) else tuple(sorted(addresses)))

    for name, host in shared.items():
        yield client(name, host, views)
    for node in snapshot.nodes:
        if host := _kubelet_host(node):
            yield client(f"kubelet on {node.name}", host, [node.name])


async def own_client(snapshot: Snapshot) -> list[ApiClient]:
    if len(snapshot.control_planes) < 2 or not (host := _host_in(snapshot.server)):
        return []
    try:
        addresses = await asyncio.wait_for(
            asyncio.get_running_loop().getaddrinfo(host, None), _SECONDS
        )
    except (OSError, UnicodeError):  # A proxy may be the one that resolves it.
        return []
    return [
        ApiClient("your kubeconfig", host, tuple(sorted({str(each[4][0]) for each in addresses})))
    ]


def _kubelet_host(node: Node) -> str:
    """Return a worker kubelet's API host. A control-plane kubelet may rightly use its own node."""
    if node.control_plane or not node.machine:
        return ""
    return _host_in(node.machine.servers.get("kubelet.conf"))


def _host_in(endpoint: object) -> str:
    text = str(endpoint or "")
    if _is_address(text):
        return text
    try:
        host = urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""
    return host if re.fullmatch(r"[\w:][\w.:-]*", host) else ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
