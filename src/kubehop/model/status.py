"""What `status`, `drift`, `pools` and `certs status` report."""

from datetime import date, datetime
from typing import Literal

from kubehop.model.cluster.machine import EtcdMember
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Addon, Edit
from kubehop.model.value import Value
from kubehop.model.version import Version


class NodeStatus(Value, frozen=True):
    name: str
    control_plane: bool
    ready: bool
    cordoned: bool
    kubelet: Version
    apiserver: Version | None
    controller_manager: Version | None
    scheduler: Version | None
    etcd: tuple[EtcdMember, ...]
    unread: bool = False
    """If so, only what the API says of it is known."""
    etcd_image: Version | None = None
    """The version in the tag of etcd's mirror pod, where the member itself was not asked."""


class MirrorPod(Value, frozen=True):
    version: Version | None
    """That of its image's tag."""
    ready: bool


MirrorPods = dict[tuple[str, str], MirrorPod]
"""By node and component."""


class ContextStatus(Value, frozen=True):
    """One cluster of a kubeconfig, as its API alone shows it."""

    context: str
    server: str = ""
    apiservers: tuple[Version, ...] = ()
    """The different versions, the oldest first."""
    kubelets: tuple[Version, ...] = ()
    end_of_life: date | None = None
    """That of the oldest API server's minor."""
    furthest: Version | None = None
    """The last minor that the control plane may reach with no worker touched."""
    certificate_expires: datetime | None = None
    """That which the API's address serves."""
    problem: str = ""
    """Why the cluster could not be read."""


class CertificateStatus(Value, frozen=True):
    node: str
    name: str
    expires: datetime
    names: tuple[str, ...]
    renewal: str
    """Who renews it: `kubehop`, `the kubelet`, `external CA` or `never`."""


class EtcdStatus(Value, frozen=True):
    """The database of one etcd member. Sizes are in bytes."""

    node: str
    """Empty for an external member."""
    endpoint: str
    size: int | None
    """What counts against the quota. None if the member did not answer."""
    used: int | None
    """What defragmenting would keep."""
    quota: int | None
    """None if the quota is turned off."""
    quota_source: Literal["etcd", "manifest", "default"]
    """etcd reports its quota from 3.6. For an older external member, the default is a guess."""
    alarms: tuple[str, ...]


class Status(Value, frozen=True):
    server: str
    stored: Version | None
    """`kubernetesVersion` in kubeadm-config."""
    nodes: tuple[NodeStatus, ...]
    addons: tuple[Addon, ...]
    furthest: Version | None
    """The last minor that the control plane may reach with no worker touched."""
    limited_by: tuple[str, ...]
    skips: tuple[str, ...]
    findings: tuple[Finding, ...]
    first_to_expire: CertificateStatus | None = None
    run: str = ""
    """Who holds the lock, since when and at which step. Empty if nobody does."""
    etcd: tuple[EtcdStatus, ...] = ()
    outage: str = ""
    """Why the API could not be read. Only control-plane nodes are then listed, none as ready."""


class Disagreement(Value, frozen=True):
    """A setting on which control-plane nodes differ. Secrets are redacted."""

    target: str
    label: str
    values: dict[str, object]
    """By node. None when absent."""
    file: bool = False
    """Whether it is the content of a file that a flag names. Equal contents have one number."""


class Unloaded(Value, frozen=True):
    node: str
    path: str
    reason: str


class Overridden(Value, frozen=True):
    """A kubelet setting that a flag or a drop-in decides, and not the config file."""

    node: str
    field: str
    source: str
    hides: bool
    """Whether the config file asks for another value."""


class Drift(Value, frozen=True):
    edits: tuple[Edit, ...]
    disagreements: tuple[Disagreement, ...]
    unloaded: tuple[Unloaded, ...]
    """Files that are not what runs."""
    unread: dict[str, str]
    """By node, why it could not be read."""
    patched: tuple[Edit, ...] = ()
    """What patches set, adopted edits included. That is no drift."""
    overridden: tuple[Overridden, ...] = ()
    unfinished: tuple[Finding, ...] = ()
    """A change of settings that has not ended. What it has left on nodes is no edit."""

    @property
    def is_clean(self) -> bool:
        files_differ = any(each.file for each in self.disagreements)
        hidden = any(each.hides for each in self.overridden)
        return not (self.edits or self.unloaded or files_differ or hidden or self.unfinished)


class PoolStatus(Value, frozen=True):
    name: str
    policy: str
    kubelet: Version
    """What a new node may run now."""
    kubeadm: Version
    """What it must join with."""
    held: str
    """Why that is behind the goal. Empty if it is not."""
    nodes: dict[str, Version]


class Adopted(Value, frozen=True):
    edit: Edit
    place: str
    """`kubeadm-config`, `kubelet-config`, `patch`, `unstorable` or `left out`."""
    reason: str = ""
    files: tuple[str, ...] = ()
    """Paths that a joining node needs for this edit: what the edit names, and its patch file."""
