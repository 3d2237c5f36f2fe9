"""Fill in the fields that a user's document leaves out, as kubeadm or the cluster has them."""

import copy

from kubehop.config.convert import locate
from kubehop.config.schema import field_at
from kubehop.model.value import Document

_SPELLED_OUT = (
    "apiServer.timeoutForControlPlane",
    "caCertificateValidityPeriod",
    "certificateValidityPeriod",
    "clusterName",
    "encryptionAlgorithm",
    "imageRepository",
)
# For the kubelet and kube-proxy, these are kubeadm's choices. The schemas hold their own defaults.
_KUBEADM_DEFAULTS: dict[str, dict[str, object]] = {
    "ClusterConfiguration": {
        path: field_at("ClusterConfiguration", path).default for path in _SPELLED_OUT
    },
    "KubeletConfiguration": {
        "authentication.anonymous.enabled": False,
        "authentication.webhook.enabled": True,
        "authorization.mode": "Webhook",
        "healthzBindAddress": "127.0.0.1",
        "healthzPort": 10248,
        "rotateCertificates": True,
    },
    "KubeProxyConfiguration": {
        "bindAddress": "0.0.0.0",
        "clientConnection.kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf",
    },
}
_FORMER_REGISTRY = "k8s.gcr.io"

# These were chosen when the cluster was created. A file that leaves one out does not change it.
_SETTLED = {
    "ClusterConfiguration": (
        "certificatesDir",
        "controlPlaneEndpoint",
        "dns.disabled",
        "etcd.external",
        "etcd.local.dataDir",
        "kubernetesVersion",
        "networking.dnsDomain",
        "networking.podSubnet",
        "networking.serviceSubnet",
        "proxy.disabled",
    ),
    "KubeletConfiguration": (
        "authentication.x509.clientCAFile",
        "cgroupDriver",
        "clusterDNS",
        "clusterDomain",
        "resolvConf",
        "staticPodPath",
    ),
    "KubeProxyConfiguration": ("clusterCIDR",),
}


def with_defaults(document: Document, stored: Document) -> Document:
    """Return a copy with kubeadm's default for each field that it lacks and the stored one has."""
    result = copy.deepcopy(document)
    for path, default in _KUBEADM_DEFAULTS[stored["kind"]].items():
        if (current := _get(stored, path)) is not None:
            _fill(result, path, current if current == _FORMER_REGISTRY else default)
    return result


def with_settled(document: Document, stored: Document, also: tuple[str, ...]) -> Document:
    """Return a copy with the stored value of each field in `_SETTLED` or `also` that it lacks."""
    result = copy.deepcopy(document)
    opposites = {"etcd.local": "etcd.external", "etcd.external": "etcd.local"}
    excluded = tuple(other for own, other in opposites.items() if _get(document, own) is not None)
    for path in (*_SETTLED[stored["kind"]], *also):
        if (current := _get(stored, path)) is not None and not path.startswith(excluded):
            _fill(result, path, copy.deepcopy(current))
    return result


def _get(document: Document, path: str) -> object:
    holder, key = locate(document, path)
    return holder.get(key)


def _fill(document: Document, path: str, value: object) -> None:
    name, _, rest = path.partition(".")
    if document.get(name) is None:
        document[name] = {} if rest else value
    if rest:
        _fill(document[name], rest, value)
