"""Who relies on the APIs, labels and taints that a route takes away."""

from typing import Literal

from kubehop.model.value import Document, Value
from kubehop.model.version import Version


class Requested(Value, frozen=True):
    """A deprecated API that one API server has been asked for since it started."""

    node: str
    api_version: str
    resource: str
    removed: Version


class Written(Value, frozen=True):
    """An object that was last written in a removed API version."""

    source: Literal["helm", "kubectl"]
    owner: str
    """The Helm release, or the object itself."""
    api_version: str
    kind: str
    name: str


class Placement(Value, frozen=True):
    """Where a workload's pods may run."""

    workload: str
    terms: tuple[Document, ...]
    """Label selectors, of which a node must match one."""
    tolerated: tuple[str, ...]
    """The NoSchedule taints that it tolerates. An empty key stands for all."""


class Selecting(Value, frozen=True):
    """A network object with a selector that names a removed label."""

    subject: str
    label: str
    with_successor: bool


class Usage(Value, frozen=True):
    requested: tuple[Requested, ...] = ()
    written: tuple[Written, ...] = ()
    placements: tuple[Placement, ...] = ()
    selecting: tuple[Selecting, ...] = ()
    tainted: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (msgspec copies the default)
    """By replaced taint, the nodes that have it and not yet its successor."""
    unread: dict[str, str] = {}  # noqa: RUF012
    """What could not be read, and why."""
