"""How long steps take, by allowances. Nothing here is measured on the cluster at hand."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import assert_never

from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
)
from kubehop.model.version import Version
from kubehop.model.window import closing, next_opening

STATIC_PODS, KUBELET, UPKEEP, OTHER = 30, 20, 120, 30
"""Seconds."""
_DAYS_SEARCHED = 8


def seconds_for(step: Step, limits: Limits) -> float:
    match step:
        case Swap():
            return STATIC_PODS * bool(step.restart) + KUBELET * bool(step.kubelet)
        case Roll():
            swap = seconds_for(step.swap, limits) if step.swap else 0
            return limits.drain_estimate * step.drain + UPKEEP * bool(step.upkeep) + swap
        case Backup() | Confirm() | Update():
            return OTHER
        case Action():
            return step.seconds
        case Workers() | Replace() | SwitchAddons():  # `turns` adds up the rolls of workers.
            return 0
        case _:
            assert_never(step)


def turns(plan: Plan, limits: Limits, width: int) -> Iterator[tuple[Version, float]]:
    """Yield the version and the seconds of each piece of work that is not interrupted."""
    if plan.backup:
        yield plan.request.target, seconds_for(plan.backup, limits)
    for hop in plan.hops:
        for step in hop.steps:
            if not isinstance(step, Workers):
                yield hop.version, seconds_for(step, limits)
                continue
            times = [seconds_for(each, limits) for each in step.rolls]
            alone = int(limits.canary)
            waves = [
                times[:alone],
                *(times[n : n + width] for n in range(alone, len(times), width)),
            ]
            yield from ((hop.version, max(wave)) for wave in waves if wave)


def by_window(
    plan: Plan, limits: Limits, width: int, now: datetime
) -> dict[datetime, list[Version]] | None:
    """Return the hops of each window, by when its work starts.

    It is None if a turn fits in no window.
    """
    hops_by_start: dict[datetime, list[Version]] = {}
    start, now = now.astimezone(limits.windows[0].zone), now.astimezone(UTC)
    for version, seconds in turns(plan, limits, width):
        needed, last = timedelta(seconds=seconds), now + timedelta(days=_DAYS_SEARCHED)
        while now + needed >= closing(limits.windows, now):
            start = next_opening(limits.windows, now)
            now = start.astimezone(UTC)  # Sums in local time skip a change of the clocks.
            if now > last:
                return None
        if version not in hops_by_start.setdefault(start, []):
            hops_by_start[start].append(version)
        now += needed
    return hops_by_start
