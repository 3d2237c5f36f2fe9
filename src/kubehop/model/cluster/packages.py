"""What a node's package manager can install, and what it is to install."""

from typing import Literal

from kubehop.model.value import Value
from kubehop.model.version import Version


class Package(Value, frozen=True):
    name: str
    version: str
    """As its manager spells it, revision included."""


class Transaction(Value, frozen=True):
    """What the package manager says that an installation would do."""

    installs: tuple[Package, ...] = ()
    removes: tuple[str, ...] = ()


class Problem(Value, frozen=True):
    kind: Literal["unreadable", "repository", "missing", "conflict"]
    message: str


class Offer(Value, frozen=True):
    """One node's packages of one release. It holds no URL, since those may carry a password."""

    together: Transaction = Transaction()
    """The kubelet, with kubeadm and kubectl where they are packaged and older."""
    kubeadm: Transaction | None = None
    """kubeadm alone. None if that is not needed or not possible."""
    installed: dict[str, str] = {}  # noqa: RUF012 (msgspec copies the default)
    """The present version of each package above that has one."""
    held: tuple[str, ...] = ()
    """Those of them that are held, locked or excluded."""
    edited: tuple[str, ...] = ()
    """Their units and config files that differ from what was shipped."""
    sources: tuple[str, ...] = ()
    """The files that name the repository of another minor."""
    problem: Problem | None = None


class Packages(Value, frozen=True):
    """Exact packages for one node, from the repository of `release`."""

    manager: str
    """`apt` or `dnf`"""
    release: Version
    installs: tuple[Package, ...]
    kubelet: str = ""
    """The path of the kubelet, if it is among them. The node's repository is then switched too."""
