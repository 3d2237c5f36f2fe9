"""What a route needs from outside Kubernetes: disks, clocks, registries and names."""

from typing import Literal

from kubehop.model.value import Value
from kubehop.model.version import Version

DiskUse = Literal["binaries", "images", "kubelet", "etcd"]


def socket_path(endpoint: str) -> str:
    """Return the socket's path, spelled in one way."""
    path = endpoint.removeprefix("unix://")
    return path.removeprefix("/var") if path.startswith("/var/run/") else path


class Disk(Value, frozen=True):
    """One file system. Sizes are in bytes."""

    mount: str
    uses: tuple[DiskUse, ...]
    size: int
    free: int
    """To root."""
    available: int
    """To others, which is what the kubelet watches."""


class Image(Value, frozen=True):
    """An image that a node needs and was not seen to hold."""

    name: str
    hop: Version
    state: Literal["pullable", "absent", "unknown"]
    """`absent` is certain: every registry that the runtime would try says so."""
    reason: str = ""


class HostFacts(Value, frozen=True):
    unreadable: str = ""
    """Why the rest is missing."""
    cgroup: Literal[1, 2] | None = None
    clock: tuple[float, float] | None = None
    """The least and the most seconds that its clock can be ahead of the operator's."""
    disks: tuple[Disk, ...] = ()
    downloads: tuple[Version, ...] = ()
    """The version of each binary that is still to be staged."""
    leftovers: int = 0
    """Bytes that earlier runs of kubeadm left in /etc/kubernetes/tmp."""
    socket: str = ""
    """Where the kubelet reaches its runtime."""
    dead_sockets: tuple[str, ...] = ()
    """Those that kubeadm may read, and that do not exist."""
    selinux: bool = False
    """Whether SELinux is enforcing or permissive."""
    missing_modules: tuple[str, ...] = ()
    """Of the kernel modules that the plan needs, those that it cannot load."""


class ApiClient(Value, frozen=True):
    """Something that is told one name or address for the API."""

    name: str
    host: str
    addresses: tuple[str, ...]
    """What `host` resolves to. Empty if it does not."""


class HostEnvironment(Value, frozen=True):
    hosts: dict[str, HostFacts] = {}  # noqa: RUF012 (msgspec copies the default)
    """By node, for those that were logged in to."""
    images: dict[str, tuple[Image, ...]] = {}  # noqa: RUF012
    """By node, held workers included."""
    clients: tuple[ApiClient, ...] = ()
    unread_clients: str = ""
    """Why the network plugin's settings could not be read."""
