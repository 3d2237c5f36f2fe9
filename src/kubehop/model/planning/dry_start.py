"""A dry start: a program starts in a sandbox with its next settings, and accepts or refuses them.

These values hold secrets and are never stored. What is stored is each one's `Verdict`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubehop.model.planning.restore import Files
from kubehop.model.version import Version


@dataclass(frozen=True)
class ContainerStart:
    """The container of a static pod or an addon. Paths are those inside it."""

    subject: str
    node: str
    hop: Version
    program: str
    """Its name, such as `kube-apiserver`."""
    image: str
    command: tuple[str, ...]
    environment: Mapping[str, str]
    user: str
    """As `UID:GID`."""
    mounts: Mapping[str, str]
    """By path, the node's file or folder that is mounted there."""
    files: Mapping[str, str]
    """By path, content that the node does not have yet."""
    lacking: tuple[str, ...] = ()
    """The mount paths and the variables that the sandbox cannot supply."""
    groups: tuple[str, ...] = ()
    """The user's supplemental groups."""
    types: Mapping[str, str] = field(default_factory=dict)
    """By path, the `type` of a hostPath, which says whether the kubelet creates it."""


@dataclass(frozen=True)
class KubeletStart:
    """One node's kubelet, which stands for all that have the same settings."""

    subject: str
    node: str
    hop: Version
    version: Version
    files: Files
    others: int = 0
    """How many other nodes it stands for."""

    program = "kubelet"


DryStart = ContainerStart | KubeletStart
