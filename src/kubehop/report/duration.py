"""How long a plan may take, and what that rests on."""

import math

from kubehop.model.limits import Limits
from kubehop.model.plan import Plan
from kubehop.model.steps import Roll, Workers
from kubehop.plan import estimate
from kubehop.plan.scheduler import width_of
from kubehop.report.terminal import Line, heading, paragraph


def duration_lines(plan: Plan, limits: Limits) -> list[Line]:
    steps = [step for hop in plan.hops for step in hop.all_steps]
    rolled = {each.node for step in steps if isinstance(step, Workers) for each in step.rolls}
    workers = len(rolled | set(plan.route.held))
    width = width_of(limits.max_unavailable, workers)
    if "" in limits.pool_limits:  # A plan does not say who is in which pool, so count on one.
        width = min(width, *(width_of(each, workers) for each in limits.pool_limits.values()))
    if not (seconds := estimate.plan_seconds(plan, width, limits.canary)):
        return []
    drains = any(isinstance(step, Roll) and step.drain for step in steps)
    allowances = [
        f"{estimate.STATIC_PODS} s for a node's static pods",
        f"{estimate.KUBELET} s for a kubelet",
        *[f"{estimate.DRAIN} s for a drain"] * drains,
        f"{estimate.OTHER} s for any other step",
    ]
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    total = f"{hours} h {minutes} min" if hours else f"{minutes} min"
    pace = f", with {width} worker(s) at a time" if rolled else ""
    text = (
        f"About {total}{pace}. That rests on fixed allowances, not on this cluster: "
        f"{', '.join(allowances)}. Downloads and waits for budgets, gates and hooks come on top."
    )
    return [*heading("Duration"), *paragraph(text)]
