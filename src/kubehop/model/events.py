"""What a run tells whoever watches it."""

from collections.abc import Callable
from typing import Literal

from kubehop.model.value import Value


class Event(Value, frozen=True):
    subject: str
    """A node or an object. Empty for the cluster as a whole."""
    message: str
    kind: Literal["working", "done", "warning"] = "working"
    phase: str = ""
    """What the run is doing, such as `backup` or `control-plane`. Empty while it plans."""
    step: int = 0
    """The number of the step that the event belongs to, from 1. 0 outside any step."""
    steps: int = 0
    """How many steps the run expects in all. It can change when the run plans again."""
    seconds_left: float | None = None
    """An estimate of the time until the run ends. None outside any step."""


Listener = Callable[[Event], None]


def ignore(_: Event) -> None:
    """Drop an event. This is the listener of a run that nobody watches."""
