"""What was found on one node over SSH."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import urlsplit

from kubehop.model.value import Value
from kubehop.model.version import Version

NO_SPACE = "NOSPACE"
"""The alarm of an etcd that is over its quota."""


class File(Value, frozen=True):
    text: str
    digest: str
    """SHA-256 of the bytes on the node."""
    modified: int
    """In seconds, by the node's clock."""


class NamedFile(Value, frozen=True):
    """A file that a flag of a static pod names."""

    part: str
    flag: str
    path: str
    digest: str
    """`absent` if it is no file."""
    modified: int


class Binary(Value, frozen=True):
    path: str
    version: Version | None
    package: str = ""
    """The bare name of the deb or rpm that owns it."""
    manager: str = ""
    """`apt` for a deb, `dnf` for an rpm, and empty if no package owns it."""


class Process(Value, frozen=True):
    pid: int
    argv: tuple[str, ...]
    version: Version | None
    started: int
    """In seconds, by the node's clock."""


class Certificate(Value, frozen=True):
    subject: str
    """Its common name."""
    expires: datetime
    names: tuple[str, ...]
    digest: str


class Machine(Value, frozen=True):
    files: dict[str, File]
    """By path: the manifests folder, kubehop's own, and the kubelet's files, unit and drop-ins."""
    binaries: dict[str, Binary]
    """The installed kubeadm, kubelet and kubectl."""
    staged: tuple[str, ...]
    """The paths in kubehop's cache."""
    processes: dict[str, Process]
    """The static pods and the kubelet, where they run."""
    certificates: dict[str, Certificate]
    """By file, such as `ca`, `etcd/server` or `admin.conf`."""
    signers: tuple[str, ...]
    """The CAs whose key is on the node."""
    servers: dict[str, str]
    """The API server that each kubeconfig names."""
    resolved: bool
    """Whether systemd-resolved is active."""
    job: str
    """The title of a detached job that has not ended."""
    stuck: str = ""
    """The title of a swap that could not bring the node back, and can be run again."""
    kubelet_serving: Certificate | None = None
    """kubelet.crt, which the kubelet serves unless it is given another."""
    missing_tools: tuple[str, ...] = ()
    """The programs, or their options, that kubehop's scripts need and do not find."""
    hostname: str = ""
    """The kernel's, which need not be the Node's name."""


def signer_of(name: str) -> str:
    """Name the CA that signs a certificate, by the names of `Machine.certificates`."""
    if name.startswith(("etcd/", "etcd-")) or name == "apiserver-etcd-client":
        return "etcd/ca"
    return "front-proxy-ca" if name.startswith("front-proxy") else "ca"


class ApiServer(Value, frozen=True):
    """What one API server says of itself."""

    version: Version | None
    problem: str = ""


class EtcdPeer(Value, frozen=True):
    """One entry in etcd's list of members."""

    id: str
    name: str
    """Empty until it has started."""
    learner: bool = False
    urls: tuple[str, ...] = ()
    """Where the other members reach it."""

    @property
    def address(self) -> str | None:
        with suppress(ValueError, IndexError):
            return urlsplit(self.urls[0]).hostname
        return None


class EtcdMember(Value, frozen=True):
    """What one etcd member says of itself."""

    endpoint: str
    problem: str = ""
    id: str = ""
    version: Version | None = None
    leader: bool = False
    members: tuple[str, ...] = ()
    """The ID of every member that it knows."""
    peers: tuple[EtcdPeer, ...] = ()
    """The same members, with what it knows of them."""
    size: int = 0
    """The bytes of its database, which count against the quota."""
    used: int = 0
    """Those that defragmenting would keep."""
    quota: int = 0
    """etcd tells it from 3.6."""
    alarms: tuple[str, ...] = ()
    """Those that are raised, such as `NOSPACE`."""

    @property
    def serves_reads(self) -> bool:
        """Whether it is healthy, but perhaps for a full database."""
        return not self.problem or NO_SPACE in self.problem
