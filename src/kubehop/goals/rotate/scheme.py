"""What a rotation must say of itself. All have one shape, which also gives the way back.

The first stage makes every reader accept both the old and the new. The middle stages move every
writer to the new. The last stage drops the old. An abort runs the same stages with the two sides
exchanged, so a task says what a node must have, and never assumes what it has now.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from kubehop.goals.rotate.keys import Keys, read_keys
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.steps import Action
from kubehop.model.records import Rotation
from kubehop.observe.access import Access
from kubehop.steps.context import Run

Side = Literal["old", "new"]
Subject = Literal["encryption-key", "service-account-key", "ca", "endpoint"]


def sides(rotation: Rotation) -> tuple[Side, Side]:
    """Return the side that the cluster is leaving, and the one that it is moving to."""
    return ("new", "old") if rotation.aborted else ("old", "new")


@dataclass
class Turn:
    """What the tasks of one stage share. Changes to `rotation` are stored with the next stage."""

    run: Run
    rotation: Rotation
    _keys: Keys | None = field(default=None, repr=False)

    async def keys(self) -> Keys:
        if self._keys is None:
            self._keys = await read_keys(self.run)
        return self._keys


class Task(NamedTuple):
    action: Action
    perform: Callable[[Turn], Awaitable[str]]


class Stage(NamedTuple):
    name: str
    tasks: Sequence[Task]
    pause: str = ""
    """What outside clients must do after it. The run then stops."""
    mends: bool = False
    """It is for a control plane that does not work, so no health is asked for before it."""


class Scheme(ABC):
    subject: ClassVar[Subject]

    @property
    def reaches_workers(self) -> bool:
        return True

    @abstractmethod
    async def choose(self, access: Access, snapshot: Snapshot) -> dict[str, str] | None:
        """Return the `facts` of a rotation that begins now. None if there is nothing to do."""

    def require_same(self, rotation: Rotation) -> None:  # noqa: B027
        """Refuse if the open rotation is not the one that is asked for."""

    async def make_keys(self, turn: Turn) -> Keys:
        """Return the old and the new keys, for the control-plane nodes to keep."""
        return {}

    @abstractmethod
    def stages(self, snapshot: Snapshot, rotation: Rotation) -> list[Stage]:
        """List all stages in the rotation's direction."""

    @abstractmethod
    async def check(
        self, access: Access, snapshot: Snapshot, rotation: Rotation, is_last: bool
    ) -> list[Finding]:
        """Judge what is left. `is_last` says that the stage which drops a side is next."""
