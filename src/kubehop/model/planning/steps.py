"""Steps are data. The planner decides everything about them, and the runner does what they say."""

from collections.abc import Iterable, Iterator
from typing import Literal, assert_never

from kubehop.model.cluster.packages import Packages
from kubehop.model.layout import APISERVER
from kubehop.model.planning.request import Pool, Upkeep
from kubehop.model.value import Document, Value
from kubehop.model.version import Version


class Write(Value, frozen=True):
    """One file for a node."""

    path: str
    text: str | None
    """None removes the file."""
    digest: str
    expected: str | None
    """The digest that must be there now, `absent`, or None where kubehop owns the file."""
    mode: int = 0o600


class Install(Value, frozen=True):
    """One staged binary to put in place."""

    source: str
    path: str


class Send(Value, frozen=True):
    """A file that a setting needs. The node keeps what it replaces, by digest."""

    path: str
    digest: str
    """`absent` removes the file."""
    text: str | None
    """None takes the content that the node has kept."""


class _Step(Value, frozen=True, tag_field="kind"):
    pass


class Staging(_Step, frozen=True, tag="stage"):
    node: str
    version: Version
    binaries: tuple[str, ...]
    images: tuple[str, ...]
    packages: tuple[Packages, ...] = ()


class Backup(_Step, frozen=True, tag="backup"):
    etcd: bool
    files: bool


class Swap(_Step, frozen=True, tag="swap"):
    """Replace files on a node and restart what reads them, or put it all back."""

    node: str
    version: Version
    writes: tuple[Write, ...]
    installs: tuple[Install, ...] = ()
    restart: tuple[str, ...] = ()
    """Static pods."""
    kubelet: Version | None = None
    """Restart the kubelet, and expect this version."""
    renew: bool = False
    """Renew the certificates first, with the kubeadm of `version`."""
    reissue: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (msgspec copies the default)
    """Certificates to make anew, with the names that each must have."""
    keep_etcd: bool = False
    """etcd changes minor, so once it has answered a request it is not rolled back."""
    sends: tuple[Send, ...] = ()
    trial: int = 0
    """Seconds after which the node goes back by itself, unless the change is confirmed."""
    packages: Packages | None = None
    """Installed while the kubelet is stopped."""
    readers: tuple[str, ...] = ()
    """Containers of other static pods that mount a renewed file, and so restart last."""


class Kubeadm(_Step, frozen=True, tag="kubeadm"):
    """`kubeadm upgrade` on one node, where it can change no manifest and no kubelet config."""

    node: str
    version: Version
    arguments: tuple[str, ...]
    patches: dict[str, str]
    stand_ins: dict[str, str]
    """What it is shown in place of manifests that are skipped, or only spelled differently."""
    writes: tuple[Write, ...]
    """Made once it has succeeded."""
    installs: tuple[Install, ...]
    hide: tuple[Document, ...] = ()
    """ConfigMaps that must not exist while it runs."""
    packages: Packages | None = None
    """Installed once it has succeeded."""


class Update(_Step, frozen=True, tag="update"):
    """Make the changes between two documents to one API object, and wait for its rollout."""

    key: str
    before: Document
    """Empty if it is to be created."""
    after: Document


class Confirm(_Step, frozen=True, tag="confirm"):
    """kubeadm's turn on the control plane."""

    version: Version
    first: Kubeadm
    """`upgrade apply`"""
    others: tuple[Kubeadm, ...]
    """`upgrade node`"""
    decoy: bool
    repairs: tuple[Update, ...] = ()
    """They put back what kubeadm's upload leaves out of its ConfigMaps."""


class Roll(_Step, frozen=True, tag="roll"):
    """One node's kubelet. No pause falls between its cordon and its uncordon."""

    node: str
    kubeadm: Kubeadm | None
    drain: bool
    swap: Swap | None
    uncordon: bool
    upkeep: Upkeep | None = None
    """It comes between the drain and the swap."""


class Workers(_Step, frozen=True, tag="workers"):
    """Rolls that may overlap."""

    rolls: tuple[Roll, ...]


class Replace(_Step, frozen=True, tag="replace"):
    """An external pool's nodes must have given way to nodes of this version."""

    pool: Pool
    nodes: tuple[str, ...]
    version: Version


class SwitchAddons(_Step, frozen=True, tag="switch-addons"):
    """Set `dns.disabled` and `proxy.disabled` in whatever kubeadm-config then holds."""

    disabled: dict[Literal["dns", "proxy"], bool]


class Action(_Step, frozen=True, tag="action"):
    """A step that only one goal has. `Goal.perform` carries it out, so the engine need not know it.

    It must be safe to run twice, since a kill can come between it and its checkpoint.
    """

    name: str
    """A verb, such as `defragment`. It is also the phase of the step's events."""
    node: str
    """Empty if it is not about one node."""
    description: str
    """What the plan shows and what is approved, so it names all that matters."""
    arguments: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (msgspec copies the default)
    """Whatever else the goal needs to perform it."""
    seconds: float = 0
    """How long it is expected to take."""
    disrupts: bool = False
    """The node's part of the control plane serves no request meanwhile."""
    restarts: tuple[str, ...] = ()
    """What it restarts or stops on a node that is broken or leaves, so with no precautions."""
    swaps: bool = False
    """It restarts those with a swap after all, whose files no plan may hold."""


Step = Backup | Swap | Confirm | Roll | Workers | Replace | Update | SwitchAddons | Action


def disturbs_control_plane(step: Step | Kubeadm) -> bool:
    """Whether a static pod restarts or stalls in this step, apart from the steps inside it."""
    if isinstance(step, Action):
        return step.disrupts or (step.swaps and APISERVER in step.restarts)
    return isinstance(step, Swap) and bool(step.restart)


def unfold(steps: Iterable[Step | Kubeadm | None]) -> Iterator[Step | Kubeadm]:
    """Yield each step, followed by those inside it."""
    for step in filter(None, steps):
        yield step
        match step:
            case Workers():
                yield from unfold(step.rolls)
            case Roll():
                yield from unfold([step.kubeadm, step.swap])
            case Confirm():
                yield from unfold([step.first, *step.others, *step.repairs])
            case Backup() | Swap() | Kubeadm() | Update() | Replace() | SwitchAddons() | Action():
                pass
            case _:
                assert_never(step)
