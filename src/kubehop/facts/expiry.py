"""The certificates that have run out, and without which a node cannot work."""

from datetime import datetime, timedelta

from kubehop.model.cluster.snapshot import Node

KUBELET_CLIENT = "kubelet.conf"
VITAL = (
    *("ca", "apiserver", "apiserver-etcd-client", "etcd/ca", "etcd/server", "etcd/peer"),
    *("admin.conf", "controller-manager.conf", "scheduler.conf"),
)
"""Without one of these, a restarted control plane does not become healthy."""
_KUBELET_MARGIN = timedelta(hours=1)  # A kubelet that works renews its own weeks earlier.


def expired_vitals(node: Node, now: datetime) -> list[str]:
    certificates = node.machine.certificates if node.machine and node.control_plane else {}
    return [name for name, each in certificates.items() if name in VITAL and each.expires <= now]


def kubelet_has_expired(node: Node, now: datetime) -> bool:
    """Whether the kubelet's client certificate has run out, or is about to."""
    own = node.machine.certificates.get(KUBELET_CLIENT) if node.machine else None
    return own is not None and own.expires < now + _KUBELET_MARGIN
