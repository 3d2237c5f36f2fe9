"""How long steps take, by fixed allowances. Nothing here is measured on the cluster at hand."""

import math

from kubehop.model.plan import Plan
from kubehop.model.steps import Backup, Confirm, Roll, Step, Swap, Update, Workers

STATIC_PODS, KUBELET, DRAIN, OTHER = 30, 20, 60, 30
"""Seconds."""


def seconds_for(step: Step, width: int = 1, canary: bool = True) -> float:
    match step:
        case Swap():
            return STATIC_PODS * bool(step.restart) + KUBELET * bool(step.kubelet)
        case Roll():
            return DRAIN * step.drain + (seconds_for(step.swap) if step.swap else 0)
        case Workers():
            times = [seconds_for(each) for each in step.rolls]
            alone, rest = (times[:1], times[1:]) if canary else ([], times)
            return sum(alone) + math.ceil(len(rest) / width) * sum(rest) / max(1, len(rest))
        case Backup() | Confirm() | Update():
            return OTHER
        case _:
            return 0


def plan_seconds(plan: Plan, width: int, canary: bool) -> float:
    return sum(seconds_for(step, width, canary) for hop in plan.hops for step in hop.steps)
