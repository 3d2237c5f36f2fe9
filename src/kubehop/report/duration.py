"""How long a plan may take, in which windows, and what that rests on."""

import math
from datetime import UTC, datetime

from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Roll, Workers
from kubehop.plan import estimate
from kubehop.report.terminal import Line, count, heading, paragraph, table
from kubehop.scheduling.scheduler import width_of

_WINDOWS_SHOWN = 20


def duration_lines(plan: Plan, limits: Limits) -> list[Line]:
    steps = [step for hop in plan.hops for step in hop.all_steps]
    rolled = {each.node for step in steps if isinstance(step, Workers) for each in step.rolls}
    workers = len(rolled | set(plan.route.held))
    width = width_of(limits.max_unavailable, workers)
    if "" in limits.pool_limits:  # A plan does not say who is in which pool, so count on one.
        width = min(width, *(width_of(each, workers) for each in limits.pool_limits.values()))
    if not (seconds := sum(seconds for _, seconds in estimate.turns(plan, limits, width))):
        return []
    drains = any(isinstance(step, Roll) and step.drain for step in steps)
    allowances = [
        f"{estimate.STATIC_PODS} s for a node's static pods",
        f"{estimate.KUBELET} s for a kubelet",
        *[f"{limits.drain_estimate:.0f} s for a drain (--drain-estimate)"] * drains,
        f"{estimate.OTHER} s for any other step",
    ]
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    total = f"{hours} h {minutes} min" if hours else f"{minutes} min"
    pace = f", with {count(width, 'worker')} at a time" if rolled else ""
    text = (
        f"About {total}{pace}. That rests on fixed allowances, not on this cluster: "
        f"{', '.join(allowances)}. Downloads and waits for budgets, gates and hooks come on top."
    )
    windows = _window_lines(plan, limits, width) if limits.windows else []
    return [*heading("Duration"), *paragraph(text), *windows]


def _window_lines(plan: Plan, limits: Limits, width: int) -> list[Line]:
    if not (found := estimate.by_window(plan, limits, width, datetime.now(UTC))):
        return paragraph("No window is long enough for every step.", style="yellow")
    rows = [(f"{at:%a %Y-%m-%d %H:%M %Z}", ", ".join(map(str, hops))) for at, hops in found.items()]
    if len(rows) > _WINDOWS_SHOWN:
        rows[_WINDOWS_SHOWN - 2 : -1] = [("...", "")]
    return [f"  That takes {count(len(found), 'window')}:", *table(rows, indent=4)]
