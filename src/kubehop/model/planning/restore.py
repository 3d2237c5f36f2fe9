"""What a restore brings back, and how far it has come on each node."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple

from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.finding import Finding
from kubehop.model.records import BackupIndex
from kubehop.model.value import Document
from kubehop.model.version import Version

RestorePhase = Literal["prepared", "stopped", "started", "done"]


class SavedFile(NamedTuple):
    mode: int
    data: bytes
    owner: int = 0
    group: int = 0
    modified: int = 0


Files = Mapping[str, SavedFile]
"""By their paths on a node."""
Writes = Mapping[str, SavedFile | None]
"""The same, where None is a file to remove."""


class Need(NamedTuple):
    """A path on a node that a static pod or the kubelet uses."""

    path: str
    by: str
    """What names it, such as `kube-apiserver's --audit-policy-file`."""
    role: Literal["input", "folder", "state", "host"]
    """An `input` goes back, and so does each file of a `folder`. `state` is a file that a pod may
    write, and goes back only if it is gone. What belongs to the `host` is never saved."""
    must_be: Literal["file", "socket", "there"] | None = None
    """None if its user may do without it."""
    served_from: str = ""
    """For a folder where another static pod could make a socket, that pod's manifest."""

    def covers(self, path: str) -> bool:
        return path.startswith(f"{self.path}/") if self.role == "folder" else path == self.path


class FilePlan(NamedTuple):
    """What a restore does to one node's files."""

    writes: Writes = MappingProxyType({})
    replaced: tuple[str, ...] = ()
    """Those of the paths that hold something else now, or nothing."""
    notes: tuple[str, ...] = ()
    """For the operator, where the result is neither what was saved nor what is there."""
    findings: tuple[Finding, ...] = ()
    """Why the node would not come up."""


class Member(NamedTuple):
    """A control-plane node as the backup has it."""

    node: str
    files: dict[str, SavedFile]
    manifests: dict[str, Document]
    name: str
    """Its name in etcd."""
    peer_urls: str
    data_dir: str
    """On the node, and not in the container."""
    wal_dir: str = ""
    """The same for --wal-dir. Empty if the log is in the data folder."""


class Attempt(NamedTuple):
    """One restore. Every member must be made with the same."""

    id: str
    digest: str
    """That of the snapshot."""
    revision: int
    """The restored etcd starts at this or above."""

    def __str__(self) -> str:
        return f"{self.id} {self.digest} {self.revision}"


class Found(NamedTuple):
    """A node as it is now."""

    node: Node
    kubelet_path: str = ""
    kubelet: Version | None = None
    """That of the file, which may not be what runs."""
    attempt: Attempt | None = None
    stage: RestorePhase | None = None
    revision: int = 0
    """Its etcd member's, if that answers."""
    peers: tuple[str, ...] = ()
    files: FilePlan = FilePlan()


@dataclass(frozen=True)
class Restore:
    index: BackupIndex
    members: tuple[Member, ...]
    found: dict[str, Found]
    """Every known node, those that could not be read included."""
    attempt: Attempt
    resumed: bool
    expired: tuple[str, ...] = ()
    """The nodes whose saved certificates have expired."""
    without: tuple[str, ...] = ()
    """The control-plane nodes that are given up. The backup may or may not have them."""
    retired: tuple[Node, ...] = ()
    """Those, given up or newer than the backup, that can be reached, and are stopped for good."""
    rotated: bool = False
    """A CA or the endpoint has changed since the backup. The present ones stay."""

    @property
    def workers(self) -> list[Found]:
        return [each for each in self.found.values() if not each.node.control_plane]
