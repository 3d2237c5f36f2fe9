"""The ways into one cluster: its API, its nodes and a mirror of binaries."""

from copy import copy
from dataclasses import dataclass, field

from kubehop.errors import RefusedError
from kubehop.facts.pools import is_windows
from kubehop.host.mirror.cache import Cache
from kubehop.host.mirror.client import Mirror
from kubehop.host.retrying import RETRY_SECONDS, Announce, RetryingHost
from kubehop.host.transport import Host, Transport
from kubehop.kube.client import Api
from kubehop.model.cluster.snapshot import Node
from kubehop.model.events import Event, Listener
from kubehop.model.planning.request import Pool


@dataclass
class Access:
    api: Api
    transport: Transport
    mirror: Mirror
    listener: Listener
    pools: tuple[Pool, ...] = ()
    rendered: dict[object, dict[str, str]] = field(default_factory=dict)
    """kubeadm's output by its input, so that planning again costs little."""
    announce: Announce | None = None
    """Set during a run, which logs its commands and outlasts a dropped connection."""
    leads: tuple[str, ...] = ()
    """The hosts of --control-plane, which are the way in while the API is down."""
    known_as: dict[str, Host] = field(default_factory=dict)
    """By node, the machine that was reached by another name before its own was known."""
    given_up: set[str] = field(default_factory=set)
    """The nodes that did not answer before a run began. The run does not wait for them."""

    just_read: dict[str, Node] = field(default_factory=dict)
    """The nodes whose files and processes are known, and need no login."""

    def __post_init__(self) -> None:
        self.cache = Cache(self.mirror)

    def but(
        self,
        *,
        api: Api | None = None,
        listener: Listener | None = None,
        announce: Announce | None = None,
    ) -> "Access":
        """Return a view with these parts replaced. It shares the connections and the caches."""
        view = copy(self)
        view.api, view.listener = api or self.api, listener or self.listener
        view.announce = announce or self.announce
        return view

    def knowing(self, nodes: dict[str, Node]) -> "Access":
        view = copy(self)
        view.just_read = nodes
        return view

    def without_retries(self) -> "Access":
        """Return a view that tries each node once, as before a run."""
        view = copy(self)
        view.announce = None
        return view

    def host(self, node: Node) -> Host:
        if is_windows(node):
            raise RefusedError(f"{node.name} runs Windows, and kubehop never logs in to it.")
        return self.reach(node.name, node.address)

    def reach(self, name: str, address: str | None) -> Host:
        """Return a machine, which need not be a node."""
        host = self.known_as.get(name) or self.transport.host(name, address)
        if not self.announce:
            return host
        return RetryingHost(host, self.announce, 0 if name in self.given_up else RETRY_SECONDS)

    def working(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message))

    def done(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message, "done"))

    def warn(self, subject: str, message: str) -> None:
        self.listener(Event(subject, message, "warning"))
