"""What every step of a run shares."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime

from kubehop.errors import PausedError, RefusedError
from kubehop.facts.pace import pace_of
from kubehop.facts.pools import pool_of
from kubehop.kube.changes import Watched, until_changed
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.ledger import Ledger
from kubehop.model.planning.limits import Limits
from kubehop.observe.access import Access
from kubehop.steps.counter import StepCounter

_VERIFIED_SECONDS = 60

Keeps = Callable[[str], Awaitable[bool]]
"""Asks whether the change that is on trial on that node is to stay."""


async def _unlocked() -> None:
    raise AssertionError("only a run that holds the lock may write")


@dataclass
class Run:
    """One run under the lock: the cluster as it now stands, and what has been done to it."""

    access: Access
    snapshot: Snapshot
    limits: Limits
    waives: Callable[[str], bool]
    stop_reason: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    nodes: dict[str, Node] = field(default_factory=dict)
    """Kept up to date as the run goes."""
    planned: dict[str, Node] = field(default_factory=dict)
    """The nodes as the plan in hand saw them."""
    dns_leaving: set[str] = field(default_factory=set)
    """The UIDs of the DNS pods that a drain has chosen to evict."""
    booked_retries: dict[str, Counter[str]] = field(default_factory=dict)
    """By node and Job, the pods that a drain is evicting. Each uses up one retry."""
    booked_unready: dict[str, Counter[str]] = field(default_factory=dict)
    """By node and budget, the pods that a kubelet's restart makes unready."""
    keeps: Keeps | None = None
    require_lock: Callable[[], Awaitable[None]] = _unlocked
    """Called before a job starts on a node. Writes to the API call it themselves."""
    take_lock: Callable[[], Awaitable[None]] = _unlocked
    """For a run that began while the API took no writes, and has mended that."""
    probed: float = -math.inf
    """When the control plane was last asked for its health, by the event loop's clock."""
    verified: dict[str, float] = field(default_factory=dict)
    """By node, when it was read and found as planned, unless a job has run there since."""
    overlaps: bool = False
    """Set while the control plane's steps have others beside them. They watch its health."""
    times: dict[str, list[float]] = field(default_factory=dict)
    """By kind of step, the seconds that are not stored in the cluster yet."""

    def __post_init__(self) -> None:
        self.counter = StepCounter(self.limits)
        self.see(self.snapshot)

    def see(self, snapshot: Snapshot) -> None:
        """Go on from a newer snapshot."""
        self.snapshot, self.pace = snapshot, pace_of(snapshot)
        self.planned = {node.name: node for node in snapshot.nodes}
        self.nodes, self.verified = dict(self.planned), {}

    @property
    def control_planes(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.control_plane]

    @property
    def just_verified(self) -> dict[str, Node]:
        """The nodes that the final check need not read again."""
        since = asyncio.get_running_loop().time() - _VERIFIED_SECONDS
        return {name: self.nodes[name] for name, when in self.verified.items() if when > since}

    def pool_name(self, node: Node) -> str:
        return pool_name_of(node, self.access, self.limits)

    def reached(self, subject: str, state: str) -> None:
        """Note the state that a step has brought its subject to, and tell the listener."""
        self.ledger.note(subject, state)
        self.access.done(subject, state)

    def stop(self, reason: str) -> None:
        """End the run once the step in hand is done."""
        self.stop_reason = reason

    def pause_if_asked(self) -> None:
        if self.stop_reason:
            raise PausedError(self.stop_reason)
        if self.limits.until and datetime.now().astimezone() >= self.limits.until:
            raise PausedError("The time given with --until has come.")

    async def wait(
        self,
        subject: str,
        pending: Callable[[], Awaitable[str | None]],
        seconds: float,
        watched: Watched | None = None,
    ) -> None:
        """Ask until `pending` names nothing more to wait for. `watched` is what it looks at."""
        clock = asyncio.get_running_loop().time
        deadline, announced, pause = clock() + seconds, None, 1 if watched else 0.2
        async with until_changed(self.access.api, watched) as sleep:
            while awaited := await pending():
                if awaited != announced:
                    self.access.working(subject, f"waiting for {awaited}")
                if clock() > deadline:
                    raise RefusedError(
                        f"{subject or 'The run'} has waited {seconds:g} s in vain for {awaited}."
                    )
                announced = awaited
                await sleep(pause)
                pause = min(pause * 1.1, 2)


def pool_name_of(node: Node, access: Access, limits: Limits) -> str:
    """Return the name of the node's pool. It is empty for a node in no pool."""
    if pool := pool_of(node, access.pools):
        return pool.name
    return "" if node.control_plane else node.labels.get(limits.pool_label, "")
