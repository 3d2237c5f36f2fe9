"""What a restore brings back, and how far it has come on each node."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from kubehop.model.records import BackupIndex
from kubehop.model.snapshot import Node
from kubehop.model.value import Document
from kubehop.model.version import Version

Stage = Literal["prepared", "stopped", "started", "done"]


class SavedFile(NamedTuple):
    mode: int
    data: bytes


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
    stage: Stage | None = None
    revision: int = 0
    """Its etcd member's, if that answers."""
    peers: tuple[str, ...] = ()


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

    @property
    def workers(self) -> list[Found]:
        return [each for each in self.found.values() if not each.node.control_plane]
