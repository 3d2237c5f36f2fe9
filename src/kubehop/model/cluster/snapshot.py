"""Everything that planning needs to know of a cluster."""

from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model import layout
from kubehop.model.cluster.encryption import Encryption
from kubehop.model.cluster.environment import HostEnvironment
from kubehop.model.cluster.machine import NO_SPACE, ApiServer, EtcdMember, EtcdPeer, Machine
from kubehop.model.cluster.packages import Offer
from kubehop.model.cluster.readiness import Readiness
from kubehop.model.cluster.usage import Usage
from kubehop.model.cluster.workloads import Obstacle
from kubehop.model.planning.finding import Finding
from kubehop.model.value import Document, Value
from kubehop.model.version import Version

FORMAT = 1
CORDON_MARK = "kubehop.io/cordoned"
JOINING_MARK = "kubehop.io/joining"
DEFERRED_MARK = "kubehop.io/deferred"


class Node(Value, frozen=True):
    name: str
    control_plane: bool
    address: str | None
    arch: str
    labels: dict[str, str]
    kubelet: Version
    ready: bool
    cordoned: bool
    cordoned_by_us: bool
    cri_socket: str
    """From kubeadm's annotation, which 1.34 removes."""
    machine: Machine | None = None
    unreadable: str = ""
    """Why `machine` is missing, if it was asked for."""
    apiserver: ApiServer | None = None
    etcd: tuple[EtcdMember, ...] = ()
    """Its own member, or the external ones as seen from here."""
    runtime: str = ""
    """Such as `containerd://1.7.24`."""
    kernel: str = ""
    deferred: str = ""
    """Why its last drain was given up."""
    reserved: bool = False
    """It has kubeadm's taint, which keeps ordinary pods off the control plane."""

    def text(self, path: str) -> str | None:
        file = self.machine.files.get(path) if self.machine else None
        return file.text if file else None

    def kubelet_flag(self, name: str) -> str:
        """Return the value of one flag that its kubelet runs with. Empty if there is none."""
        process = self.machine.processes.get("kubelet") if self.machine else None
        value = ""
        for word, following in pairwise([*process.argv, ""] if process else ()):
            flag, equals, attached = word.partition("=")
            if flag.replace("_", "-") == name:
                is_switch = not following or following.startswith("-")
                value = attached if equals else "true" if is_switch else following
        return value

    @property
    def kubelet_config_path(self) -> str:
        """The config file that its kubelet reads. kubeadm's, where no other one was read."""
        named = self.kubelet_flag("--config")
        return named if self.text(named) is not None else layout.KUBELET_CONFIG

    def path_of(self, target: str) -> str:
        """Name the file that holds a static pod or the kubelet's configuration."""
        return self.kubelet_config_path if target == layout.KUBELET else layout.path_of(target)

    def document(self, target: str) -> Document | None:
        """Return a manifest or the kubelet's config. It is shared, so never change it."""
        path = self.path_of(target)
        if (text := self.text(path)) is None:
            return None
        kind = "KubeletConfiguration" if target == layout.KUBELET else "Pod"
        return parsed(text, f"{self.name}:{path}", kind)

    @property
    def instance_socket(self) -> str | None:
        """The CRI socket in instance-config.yaml. None if there is no such file."""
        if (text := self.text(layout.INSTANCE_CONFIG)) is None:
            return None
        return str((_parsed(text) or {}).get("containerRuntimeEndpoint") or "")


class Rendered(Value, frozen=True):
    plain: str
    """With the patches that the node has recorded."""
    patched: str
    """With `--patches` on top."""
    bare: str = ""
    """With no patches at all. Empty where the node has recorded none."""


class Objection(Value, frozen=True):
    """Something that kubeadm's own dry run said."""

    check: str
    message: str
    fatal: bool


class Render(Value, frozen=True):
    """What one release's kubeadm makes of a configuration."""

    files: dict[str, dict[str, Rendered]]
    """By node and target."""
    objects: dict[str, Rendered]
    """The addons and the stored ConfigMaps, by key."""
    images: tuple[str, ...]


class BinaryAnswers(Value, frozen=True):
    """What the real binaries said of a first plan."""

    manifests: dict[str, dict[str, str]] = {}  # noqa: RUF012 (msgspec copies the default)
    """By node and component, the bytes that kubeadm writes with the edits as a patch."""
    rejected: dict[str, dict[str, str]] = {}  # noqa: RUF012
    """By component and flag, the binary's complaint."""
    unasked: dict[str, str] = {}  # noqa: RUF012
    """By component, why its binary could not be asked."""
    objections: tuple[Objection, ...] = ()


class Verdict(Value, frozen=True):
    """The result of a dry start in which the program did not accept its settings."""

    subject: str
    hop: Version
    outcome: Literal["refused", "later", "unasked"]
    """`later` means that it is asked once its image or binary is staged."""
    reason: str
    others: int = 0
    """How many other nodes have the same settings."""


class Snapshot(Value, frozen=True):
    uid: str
    """That of kube-system. In an outage, `ca:` and the digest of the cluster's CA."""
    taken: datetime
    server: str
    ca: str
    """The cluster's CA certificates, as its API publishes them."""
    nodes: tuple[Node, ...]
    objects: dict[str, Document]
    """By key, such as `deployment/coredns`."""
    obstacles: tuple[Obstacle, ...] = ()
    patches: dict[str, str] = {}  # noqa: RUF012
    """The files of `--patches`."""
    renders: dict[Version, Render] = {}  # noqa: RUF012
    proofs: dict[Version, BinaryAnswers] = {}  # noqa: RUF012
    warnings: tuple[Finding, ...] = ()
    """Of the fleet as a whole, such as hosts that only the inventory has."""
    usage: Usage | None = None
    surroundings: HostEnvironment | None = None
    offers: dict[Version, dict[str, Offer]] = {}  # noqa: RUF012
    """By node, what its package manager can install of that version."""
    unfinished: tuple[Render, ...] = ()
    """While a change of settings has not ended: of the settings before it, and then its own."""
    format: int = FORMAT
    encryption: Encryption | None = None
    """Read for a plan that restarts an API server with an encryption config."""
    verdicts: tuple[Verdict, ...] = ()
    outage: str = ""
    """Why the API could not be read. All else then comes from the control-plane nodes."""
    unreached: dict[str, str] = {}  # noqa: RUF012
    """The control-plane nodes that are left out of `nodes`, and why each could not be read."""
    stored_members: tuple[EtcdPeer, ...] = ()
    """etcd's members as a node's disk has them, if no member could be asked."""
    graces: dict[str, int] = {}  # noqa: RUF012
    """`Pace.graces`, for the nodes that the plan drains."""
    readiness: dict[str, Readiness] = {}  # noqa: RUF012
    """By node, for the hosts that get upkeep."""

    @property
    def etcd_is_full(self) -> bool:
        return any(NO_SPACE in member.alarms for node in self.nodes for member in node.etcd)

    @property
    def takes_writes(self) -> bool:
        return not self.outage and not self.etcd_is_full

    @property
    def control_planes(self) -> list[Node]:
        return [node for node in self.nodes if node.control_plane]

    @property
    def cluster_configuration(self) -> Document:
        return self._stored(layout.KUBEADM_CONFIG, "ClusterConfiguration", "ClusterConfiguration")

    @property
    def kubelet_configuration(self) -> Document:
        return self._stored(layout.SHARED_KUBELET_CONFIG, "kubelet", "KubeletConfiguration")

    @property
    def certificates_dir(self) -> str:
        return str(self.cluster_configuration.get("certificatesDir") or "/etc/kubernetes/pki")

    @property
    def stored_version(self) -> Version | None:
        return Version.reported(str(self.cluster_configuration.get("kubernetesVersion")))

    def data(self, key: str) -> dict[str, str]:
        """Return a ConfigMap's entries. Empty if it does not exist."""
        return dict(self.objects.get(key, {}).get("data") or {})

    def _stored(self, key: str, entry: str, kind: str) -> Document:
        return parsed(self.data(key).get(entry, ""), f"{entry} in {key}", kind)


def parsed(text: str, source: str, kind: str) -> Document:
    """Thousands of workers share a few texts, so each is read once."""
    document = _parsed(text) or yamlio.load(text, source)
    if document.get("kind") != kind:
        raise InputError(
            f"{source}, line 1: expected the kind {kind}, found {document.get('kind')!r}. "
            "Put the right document there."
        )
    return document


@lru_cache(maxsize=512)
def _parsed(text: str) -> Document | None:
    try:
        return yamlio.load(text, "")
    except InputError:
        return None
