"""How long a plan may take, in which windows, and what the estimate rests on."""

from datetime import UTC, datetime

from kubehop.model.planning.limits import Limits
from kubehop.model.planning.pace import Pace
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Roll, Workers
from kubehop.plan import estimate
from kubehop.report.terminal import Line, count, heading, paragraph, rough_time, table
from kubehop.scheduling.scheduler import width_of

_WINDOWS_SHOWN = 20


def expected_seconds(plan: Plan, limits: Limits) -> float:
    """Estimate how long the plan's steps take, without downloads and waits."""
    turns = estimate.turns(plan, limits, _workers_at_a_time(plan, limits))
    return sum(seconds for _, seconds in turns)


def duration_lines(plan: Plan, limits: Limits) -> list[Line]:
    """Give the estimate with its grounds, and the windows that the work needs."""
    if not (seconds := expected_seconds(plan, limits)):
        return []
    width = _workers_at_a_time(plan, limits)
    pace = f", with {count(width, 'worker')} at a time" if _rolled_workers(plan) else ""
    text = (
        f"{rough_time(seconds).capitalize()}{pace}. That rests on {_grounds(plan, limits)}. "
        "Downloads and waits for gates and hooks take more time."
    )
    windows = _window_lines(plan, limits, width) if limits.windows else []
    return [*heading("Duration"), *paragraph(text), *windows]


def _grounds(plan: Plan, limits: Limits) -> str:
    rolls = (roll for step in plan.steps if isinstance(step, Workers) for roll in step.rolls)
    steps = [*plan.steps, *rolls]
    grounds = {
        _ground(piece, plan.pace)
        for step in steps
        for piece in estimate.pieces_of(step, limits, plan.pace)
        if piece.allowance or piece.kind in plan.pace.measured
    }
    if limits.drain_estimate and any(isinstance(s, Roll) and s.drain for s in steps):
        grounds.add("--drain-estimate")
    return ", and on ".join(sorted(grounds, reverse=True))


def _ground(piece: estimate.Piece, pace: Pace) -> str:
    if piece.kind in pace.measured:
        return "the times of earlier runs"
    return "the pods' grace periods" if "grace" in piece.kind else "allowances for unmeasured steps"


def _rolled_workers(plan: Plan) -> set[str]:
    steps = (step for hop in plan.hops for step in hop.steps if isinstance(step, Workers))
    return {roll.node for step in steps for roll in step.rolls}


def _workers_at_a_time(plan: Plan, limits: Limits) -> int:
    workers = len(_rolled_workers(plan) | set(plan.route.held))
    width = width_of(limits.max_unavailable, workers)
    if "" in limits.pool_limits:  # A plan does not say who is in which pool, so count on one.
        width = min(width, *(width_of(each, workers) for each in limits.pool_limits.values()))
    return width


def _window_lines(plan: Plan, limits: Limits, width: int) -> list[Line]:
    if not (windows := estimate.by_window(plan, limits, width, datetime.now(UTC))):
        return paragraph("No window is long enough for every step.", style="yellow")
    rows = [
        (f"{start:%a %Y-%m-%d %H:%M %Z}", ", ".join(map(str, hops)))
        for start, hops in windows.items()
    ]
    if len(rows) > _WINDOWS_SHOWN:
        rows[_WINDOWS_SHOWN - 2 : -1] = [("...", "")]
    return [f"  That takes {count(len(windows), 'window')}:", *table(rows, indent=4)]
