"""What kubehop stores in the cluster, on nodes and in backups. See docs/formats.md."""

from datetime import datetime
from typing import Annotated, Literal, TypeVar

import msgspec

from kubehop.errors import InputError
from kubehop.model.planning.route import NodeVersions
from kubehop.model.value import Value, from_json
from kubehop.model.version import Version

T = TypeVar("T")

FORMAT = 1
CHOICES_ENTRY = "choices.json"


class Marker(Value, frozen=True):
    """What a control-plane node's files cannot tell. It lapses once the API server moves on."""

    version: Version
    """That of the node's API server."""
    owed: tuple[str, ...] = ()
    """Phases of that version's hop which have not run here."""
    writers: dict[str, Version] = {}  # noqa: RUF012 (msgspec copies the default)
    """For etcd and CoreDNS, the kubeadm that wrote them, where it is not that version's."""
    format: int = FORMAT


class Renewal(Value, frozen=True):
    """On a control-plane node whose expired certificates are being renewed."""

    format: int = FORMAT


class Choices(Value, frozen=True):
    """The operator's standing decisions."""

    skips: tuple[str, ...] = ()
    addons: dict[str, Literal["managed", "foreign"]] = {}  # noqa: RUF012
    format: int = FORMAT


class Checkpoint(Value, frozen=True):
    """How far an unfinished run of one goal has come."""

    began: Annotated[datetime, msgspec.Meta(tz=True)]
    """By the API server's clock."""
    baseline: dict[str, str]
    """What the goal saw before its first change, such as the digests of old certificates."""
    finished: tuple[str, ...] = ()
    """The names of the stages that are done."""
    format: int = FORMAT


class Rotation(Value, frozen=True):
    """A rotation that has begun and not ended. It holds no key."""

    subject: Literal["encryption-key", "service-account-key", "ca", "endpoint"]
    began: Annotated[datetime, msgspec.Meta(tz=True)]
    facts: dict[str, str]
    """What was chosen at the start, such as the CAs to rotate."""
    request: str = ""
    """The text by which the KubeadmCluster asked for it. Empty for the command line."""
    begun: tuple[str, ...] = ()
    finished: tuple[str, ...] = ()
    """Both name stages, in order."""
    aborted: bool = False
    authorities: str = ""
    """The cluster's old and new CA certificate as PEM, if that is rotated."""
    format: int = FORMAT


class Requests(Value, frozen=True):
    """By subject, the last request of the KubeadmCluster for a rotation that was carried out."""

    done: dict[str, str] = {}  # noqa: RUF012
    format: int = FORMAT


class Times(Value, frozen=True):
    """By kind of step, the seconds that the last ones took."""

    seconds: dict[str, tuple[Annotated[float, msgspec.Meta(ge=0, le=10**6)], ...]] = {}  # noqa: RUF012
    format: int = FORMAT


class Lineage(Value, frozen=True):
    """On a node whose CAs or endpoint have changed. It stays for good."""

    changed: Annotated[datetime, msgspec.Meta(tz=True)]
    """When a rotation last changed its files."""
    authorities: tuple[str, ...]
    """The digest of each CA certificate that its cluster has had."""
    format: int = FORMAT


class Whereabouts(Value, frozen=True):
    """What a restore needs of a node when the API cannot say."""

    name: str
    address: str | None
    kubelet: Version
    reachable: bool = True
    """False for a node that kubehop never logs in to."""


class BackupIndex(Value, frozen=True):
    """backup.json, which is written last."""

    cluster: str
    """`Snapshot.uid`."""
    taken: datetime
    nodes: tuple[NodeVersions, ...]
    digests: dict[str, str]
    """The SHA-256 of each file beside it."""
    fleet: tuple[Whereabouts, ...] = ()
    """Every node, workers too. `nodes` has only the control plane."""
    revision: int = 0
    """etcd's, just before the snapshot. 0 if unknown."""
    certificates_dir: str = "/etc/kubernetes/pki"
    format: int = FORMAT
    missing: dict[str, str] = {}  # noqa: RUF012
    """What could not be saved, a node or `etcd`, and why."""


class _Versioned(Value, frozen=True):
    format: int


def read_record(
    text: str,
    kind: type[T],
    source: str,
    newest: int = FORMAT,
    advice: str = "Restore it, or make it again.",
) -> T:
    """Read any of kubehop's JSON formats. `advice` is for one that is damaged."""
    try:
        if (version := from_json(text, _Versioned).format) > newest:
            raise InputError(f"{source} has format {version}, from a newer kubehop. Use that one.")
        return from_json(text, kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{source} is not a {kind.__name__.lower()} as kubehop writes it: {error}. {advice}"
        ) from None
