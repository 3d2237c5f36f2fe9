"""What reaches the API or etcd through one control-plane node."""

from collections.abc import Collection, Iterator

from kubehop.diff.pods import flags
from kubehop.facts.endpoints import advertised, host_of, https_url
from kubehop.facts.kubeconfigs import servers_in
from kubehop.facts.membership import serving
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.text import listed
from kubehop.plan.nodes.virtual_ip import holders_among


def check_pointers(
    snapshot: Snapshot, name: str, addresses: Collection[str], lives: bool
) -> Iterator[Finding]:
    """Name the clients that lose their way. Those of a dead node have lost it already."""
    if host_of(snapshot.server) in addresses:
        message = f"Your kubeconfig reaches the API at {snapshot.server}, which is this node."
        fix = "Pass a kubeconfig that names the load balancer or another node."
        yield checks.NODE_IN_USE.blocker(name, message, fix, waivable=False)
    others = [node for node in snapshot.nodes if node.name != name and node.machine]
    if holders_among(snapshot.control_planes) == [name]:
        message = "No other node runs the static pod that may hold the API's virtual IP."
        yield checks.NODE_IN_USE.blocker(name, message, "First start it on another node.")
    servers = _servers_by_client(snapshot, name)
    if clients := [who for who, urls in servers.items() if _names_any(urls, addresses)]:
        message = f"These reach the API only through this node: {listed(clients)}."
        fix = "Point them at a load balancer, or give a new node this one's address."
        yield checks.NODE_IN_USE.finding(name, message, fix, blocks=lives)
    for node in serving(others):
        urls = flags(node.document(APISERVER) or {}, APISERVER).get("--etcd-servers", "").split(",")
        if _names_any(urls, addresses):
            message = f"--etcd-servers of the API server on {node.name} names this node."
            fix = f"Take it out of {layout.path_of(APISERVER)} there."
            yield checks.NODE_IN_USE.finding(name, message, fix, blocks=lives and len(urls) == 1)


def hosts_in_use(snapshot: Snapshot, name: str) -> set[str]:
    """Return each name and address by which something other than that node reaches the API."""
    urls = (url for urls in _servers_by_client(snapshot, name).values() for url in urls)
    return set(map(host_of, [snapshot.server, *urls])) - {""}


def _servers_by_client(snapshot: Snapshot, name: str) -> dict[str, list[str]]:
    servers = {
        "controlPlaneEndpoint": [_endpoint(snapshot)],
        "kube-proxy": servers_in(snapshot.data(layout.PROXY_CONFIG).get("kubeconfig.conf", "")),
    }
    for node in snapshot.nodes:
        for file, server in node.machine.servers.items() if node.machine else ():
            servers |= {f"{file} on {node.name}": [server]} if node.name != name else {}
    return servers


def other_server(snapshot: Snapshot, name: str, addresses: Collection[str]) -> str:
    """Return a URL of the API that does not depend on that node. Empty if none is known."""
    if (endpoint := _endpoint(snapshot)) and host_of(endpoint) not in addresses:
        has_port = endpoint.rpartition(":")[2].isdecimal()
        return f"https://{endpoint}" if has_port else https_url(host_of(endpoint), 6443)
    others = (node for node in serving(snapshot.nodes) if node.name != name)
    return next((https_url(*advertised(node)) for node in others), "")


def _endpoint(snapshot: Snapshot) -> str:
    return str(snapshot.cluster_configuration.get("controlPlaneEndpoint") or "")


def _names_any(urls: Collection[str], addresses: Collection[str]) -> bool:
    return any(host_of(url) in addresses for url in urls)
