"""How long steps take: as long as in earlier runs, or else by grace periods and allowances."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, assert_never

from kubehop.model import layout
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.pace import Pace
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Upkeep
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Kubeadm,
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

STATIC_PODS, KUBELET, UPKEEP, DRAIN, OTHER = 25, 10, 120, 60, 15
"""Seconds, for steps that no run has measured."""
_DAYS_SEARCHED = 8


class Piece(NamedTuple):
    """Work that is measured by itself. Pieces of one kind take about the same time."""

    kind: str
    """As the cluster stores it."""
    allowance: float


def piece_of(step: Backup | Swap | Confirm | Kubeadm | Update | Upkeep) -> Piece:
    match step:
        case Backup():
            return Piece("backup", OTHER)
        case Swap():
            kind = _joined("swap", pods=step.restart, kubelet=step.kubelet)
            return Piece(kind, STATIC_PODS * bool(step.restart) + KUBELET * bool(step.kubelet))
        case Confirm():
            return Piece("kubeadm", OTHER)
        case Kubeadm():
            return Piece("kubeadm-on-worker", 0)
        case Update():
            rolls_out = step.key in (layout.COREDNS, layout.PROXY)
            return Piece(step.key, OTHER) if rolls_out else Piece("object", 0)
        case Upkeep():
            reboots = step.reboot != "never"
            kind = _joined("upkeep", runtime=step.runtime, command=step.script, reboot=reboots)
            return Piece(kind, UPKEEP)
        case _:
            assert_never(step)


def drain_of(node: str, pace: Pace) -> Piece:
    """Until such a drain has been measured, its slowest pod counts with its whole grace period."""
    if (grace := pace.graces.get(node)) is None:
        return Piece("drain", DRAIN)
    return Piece(f"drain-with-grace-{grace}", grace)


def pieces_of(step: Step, limits: Limits, pace: Pace) -> list[Piece]:
    match step:
        case Backup() | Swap() | Confirm() | Update():
            return [piece_of(step)]
        case Roll():
            given = limits.drain_estimate
            drain = Piece("", given) if given else drain_of(step.node, pace)
            inner = [piece_of(each) for each in (step.kubeadm, step.upkeep, step.swap) if each]
            return [*inner, drain] if step.drain else inner
        case Action():
            return [Piece("", step.seconds)]
        case Workers() | Replace() | SwitchAddons():  # `turns` adds up the rolls of workers.
            return []
        case _:
            assert_never(step)


def seconds_for(step: Step, limits: Limits, pace: Pace) -> float:
    pieces = pieces_of(step, limits, pace)
    return sum(pace.measured.get(each.kind, each.allowance) for each in pieces)


def _joined(noun: str, **parts: object) -> str:
    return "-".join([noun, *(name for name, is_there in parts.items() if is_there)])


def turns(plan: Plan, limits: Limits, width: int) -> Iterator[tuple[Version, float]]:
    """Yield the version and the seconds of each piece of work that is not interrupted."""
    if plan.backup:
        yield plan.request.target, seconds_for(plan.backup, limits, plan.pace)
    for hop in plan.hops:
        for step in hop.steps:
            if not isinstance(step, Workers):
                yield hop.version, seconds_for(step, limits, plan.pace)
                continue
            times = [seconds_for(each, limits, plan.pace) for each in step.rolls]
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
