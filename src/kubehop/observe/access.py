"""The ways into one cluster: its API, its nodes and a mirror of binaries."""

from dataclasses import dataclass, field

from kubehop.errors import RefusedError
from kubehop.host.cache import Cache
from kubehop.host.mirror import Mirror
from kubehop.host.patient import Announce, PatientHost
from kubehop.host.ssh import Fleet
from kubehop.host.transport import Host
from kubehop.kube.client import Api
from kubehop.model.events import Event, Listener
from kubehop.model.request import Pool
from kubehop.model.snapshot import Node
from kubehop.plan.pools import is_windows


@dataclass
class Access:
    api: Api
    fleet: Fleet
    mirror: Mirror
    listener: Listener
    pools: tuple[Pool, ...] = ()
    rendered: dict[object, dict[str, str]] = field(default_factory=dict)
    """kubeadm's output by its input, so that planning again costs little."""
    announce: Announce | None = None
    """Set during a run, which logs its commands and outlasts a dropped connection."""

    def __post_init__(self) -> None:
        self.cache = Cache(self.mirror)

    def host(self, node: Node) -> Host:
        if is_windows(node):
            raise RefusedError(f"{node.name} runs Windows, and kubehop never logs in to it.")
        host = self.fleet.host(node.name, node.address)
        return PatientHost(host, self.announce) if self.announce else host

    def working(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message))

    def done(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message, "done"))

    def warn(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message, "warning"))
