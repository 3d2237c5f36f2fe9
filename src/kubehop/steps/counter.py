"""Where a run stands: its phase, "step N of M", and an estimate of the time left."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple, assert_never

from msgspec.structs import replace

from kubehop.model.events import Event
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.pace import Pace
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Replace,
    Roll,
    Staging,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
)
from kubehop.plan.estimate import OTHER, seconds_for
from kubehop.scheduling.scheduler import width_of


class _Expected(NamedTuple):
    phase: str
    seconds: float


class StepCounter:
    """Counts the steps as they begin. Each worker is one step, and all staging is one."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._ahead: dict[int, _Expected] = {}
        """By the identity of the step, since two steps can be equal."""
        self._seconds_ahead = 0.0
        self._begun = 0
        self._phase = ""
        self._due: float | None = None
        """When the step in hand should end, by the event loop's clock. None between steps."""

    def expect(self, steps: Iterable[Step | Staging], pace: Pace) -> None:
        """Replace the steps that are still to come."""
        self._ahead = {}
        for step in steps:
            if isinstance(step, Workers):
                width = width_of(self._limits.max_unavailable, len(step.rolls))
                width = max(1, min(width, len(step.rolls)))
                for roll in step.rolls:
                    seconds = seconds_for(roll, self._limits, pace) / width
                    self._ahead[id(roll)] = _Expected(_phase(step), seconds)
            else:
                seconds = (
                    OTHER if isinstance(step, Staging) else seconds_for(step, self._limits, pace)
                )
                self._ahead[id(step)] = _Expected(_phase(step), seconds)
        self._seconds_ahead = sum(each.seconds for each in self._ahead.values())

    def begin(self, step: Step | Staging) -> None:
        """Count an expected step. One that is tried again is not counted twice."""
        if expected := self._ahead.pop(id(step), None):
            self._begun += 1
            self._seconds_ahead -= expected.seconds
            self._phase, self._due = expected.phase, _now() + expected.seconds

    def enter(self, phase: str) -> None:
        """Name a phase that is no step, such as planning again."""
        self._phase, self._due = phase, None

    def stamp(self, event: Event) -> Event:
        """Return the event with the phase, the step's number and the time left."""
        event = replace(event, phase=self._phase, steps=self._begun + len(self._ahead))
        if self._due is None:
            return event
        left = max(0, self._seconds_ahead) + max(0, self._due - _now())
        return replace(event, step=self._begun, seconds_left=round(left, 1))


def _now() -> float:
    return asyncio.get_running_loop().time()


def _phase(step: Step | Staging) -> str:
    match step:
        case Staging():
            phase = "stage"
        case Backup():
            phase = "backup"
        case Swap():
            phase = "control-plane" if step.restart else "files"
        case Confirm():
            phase = "kubeadm"
        case Roll():
            phase = "host" if step.upkeep and not step.swap else "kubelet"
        case Workers() | Replace():
            phase = "workers"
        case Update() | SwitchAddons():
            phase = "objects"
        case Action():
            phase = step.name
        case _:
            assert_never(step)
    return phase
