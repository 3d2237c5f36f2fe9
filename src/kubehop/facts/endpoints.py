"""Where a node's components answer, as arguments for the node's own kubectl."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from kubehop.diff.kubelet_overrides import with_drop_ins
from kubehop.diff.pods import flags, host_path
from kubehop.diff.shapes.flags import kubelet_flags
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, ETCD, STATIC_PODS
from kubehop.model.value import Document

Manifests = Mapping[str, Document]

DEFAULT_SOCKET = "unix:///var/run/containerd/containerd.sock"
ANONYMOUS = (
    *("--kubeconfig=/dev/null", "--insecure-skip-tls-verify"),
    *("--username=none", "--password=none"),
)
"""For a server whose certificate is self-signed. kubectl prompts unless it is given some user."""
_ENDPOINT = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def manifests_of(node: Node) -> dict[str, Document]:
    return {part: manifest for part in STATIC_PODS if (manifest := node.document(part))}


def advertised(node: Node) -> tuple[str, int]:
    """Return the API server's advertised address and port, found the way kubeadm finds them."""
    manifest = node.document(APISERVER) or {}
    own = flags(manifest, APISERVER)
    annotations = (manifest.get("metadata") or {}).get("annotations") or {}
    by_flags = _join(own.get("--advertise-address", ""), own.get("--secure-port", "6443"))
    for text in (annotations.get(_ENDPOINT), by_flags):
        address, _, port = str(text).rpartition(":")
        if address and port.isdecimal():
            return address.strip("[]"), int(port)
    raise RefusedError(
        f"{node.name}: {layout.path_of(APISERVER)} names no advertise address. "
        f"Add the annotation {_ENDPOINT}."
    )


def identity(node: Node) -> set[str]:
    """Return the names and addresses that belong to that node alone."""
    addresses = {advertised(node)[0]} if node.control_plane else set()
    return {
        node.name,
        node.address or "",
        node.labels.get("kubernetes.io/hostname", ""),
        *addresses,
    }


def cri_socket(node: Node) -> str:
    """Return the CRI socket that the kubelet uses. The Node's annotation may be stale or gone."""
    flagged = kubelet_flags(node).get("--container-runtime-endpoint", [""])[-1]
    configured = with_drop_ins(node).get("containerRuntimeEndpoint")
    return str(flagged or configured or node.cri_socket or DEFAULT_SOCKET)


def etcd_data_folder(node: Node) -> str | None:
    """Return the folder on the node in which its etcd member keeps its data."""
    manifest = node.document(ETCD) or {}
    return host_path(manifest, ETCD, flags(manifest, ETCD).get("--data-dir", ""))


def etcd_wal_folder(manifest: Document) -> str | None:
    """Return the folder on the node that etcd's --wal-dir names, if that flag is set."""
    named = flags(manifest, ETCD).get("--wal-dir")
    return host_path(manifest, ETCD, named) if named else None


def host_of(url: str) -> str:
    """Return the name or address in a URL or in HOST:PORT. Empty if there is none."""
    try:
        return urlsplit(url if "//" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""


def is_own_server(node: Node, server: str) -> bool:
    """Whether a kubeconfig's server can only be this node's API server."""
    address, port = advertised(node)
    hosts = (address, "127.0.0.1", "::1", "localhost")
    return any(server.rstrip("/") == f"https://{_join(host, port)}" for host in hosts)


def api_access(manifests: Manifests) -> list[str]:
    server = _local_url(flags(manifests[APISERVER], APISERVER), "6443")
    return ["--kubeconfig=/etc/kubernetes/admin.conf", server, "--tls-server-name=kubernetes"]


def etcd_access(manifests: Manifests) -> dict[str, list[str]]:
    """Return kubectl's arguments for each etcd endpoint, by its gRPC address.

    That is the node's own member, or with external etcd each one that its API server uses.
    """
    api = flags(manifests[APISERVER], APISERVER)
    endpoints = api.get("--etcd-servers", "").split(",")
    servers = {endpoint: endpoint for endpoint in endpoints if endpoint}
    if ETCD in manifests:
        own = flags(manifests[ETCD], ETCD)
        grpc = own.get("--listen-client-urls", endpoints[0])
        http = own.get("--listen-client-http-urls") or grpc
        servers = {_local_listener(grpc): _local_listener(http)} if grpc else {}
    files = {
        "--certificate-authority": api.get("--etcd-cafile"),
        "--client-certificate": api.get("--etcd-certfile"),
        "--client-key": api.get("--etcd-keyfile"),
    }
    credentials = [
        f"{option}={host_path(manifests[APISERVER], APISERVER, path) or path}"
        for option, path in files.items()
        if path
    ]
    access = {}
    for endpoint, server in servers.items():
        has_tls = any(urlsplit(url).scheme == "https" for url in (endpoint, server))
        access[endpoint] = ["--kubeconfig=/dev/null", f"--server={server}"]
        access[endpoint] += credentials if has_tls else []
    return access


def uses_only_own_etcd(manifests: Manifests) -> bool:
    """Whether the API server's readiness proves that the node's own member serves reads."""
    servers = flags(manifests[APISERVER], APISERVER).get("--etcd-servers", "")
    return ETCD in manifests and [servers] == list(etcd_access(manifests))


def _local_listener(urls: str) -> str:
    """Choose one of etcd's listen URLs, with TLS if there is one, as an address to connect to."""
    url = min(urls.split(","), key=lambda each: not each.startswith("https"))
    return url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")


def health_probe(part: str, manifests: Manifests) -> list[str]:
    """Return kubectl's arguments for a call that succeeds when the component is ready."""
    if part == ETCD:
        [access] = etcd_access(manifests).values()
        return [*access, "get", "--raw", "/health"]
    if part == APISERVER:
        return [*api_access(manifests), "get", "--raw", "/readyz"]
    port = "10257" if part == CONTROLLER_MANAGER else "10259"
    server = _local_url(flags(manifests[part], part), port)
    return [*ANONYMOUS, server, "get", "--raw", "/healthz"]


def kubelet_probes(node: Node) -> dict[str, list[str]]:
    """Return kubectl's arguments to read the Node and its Lease with the kubelet's credentials.

    The first prints text such as `True v1.32.3`, and the second a time.
    """
    config = kubelet_flags(node).get("--kubeconfig", ["/etc/kubernetes/kubelet.conf"])[-1]
    shown = '{.status.conditions[?(@.type=="Ready")].status} {.status.nodeInfo.kubeletVersion}'
    get = (f"--kubeconfig={config}", "--namespace=kube-node-lease", "get")
    return {
        "node": [*get, f"node/{node.name}", f"--output=jsonpath={shown}"],
        "lease": [*get, f"lease/{node.name}", "--output=jsonpath={.spec.renewTime}"],
    }


def listening_on(manifest: Document) -> tuple[str, int]:
    own = flags(manifest, APISERVER)
    address, port = own.get("--bind-address", "0.0.0.0"), own.get("--secure-port", "")
    return _EVERYWHERE.get(address, address), int(port) if port.isdecimal() else 6443


def https_url(address: str, port: object) -> str:
    return f"https://{_join(address, port)}"


def _local_url(own: Mapping[str, str], port: str) -> str:
    address = own.get("--bind-address", "0.0.0.0")
    local = _join(_EVERYWHERE.get(address, address), own.get("--secure-port", port))
    return f"--server=https://{local}"


def _join(address: str, port: object) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
