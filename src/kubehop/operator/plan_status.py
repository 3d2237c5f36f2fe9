"""A plan as the resource's status shows it: without secrets, and small enough to be stored."""

from collections.abc import Iterable

from kubehop.diff.redact import redact
from kubehop.goals.rotate.goal import Rotate
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.text import listed
from kubehop.operator.resource import PlanFinding, PlanStatus
from kubehop.report.diff import plan_diff
from kubehop.report.plan import route_lines, step_lines
from kubehop.report.summary import summary_lines
from kubehop.report.terminal import Line, heading, paragraph, printable

_MAX_TEXT = 100_000
_MAX_FINDINGS = 100
_MAX_MESSAGE = 2000
_CUT = "\n... The rest is left out. `kubehop reconcile FILE --preview` shows all of it."


def plan_status(plan: Plan, digest: str, limits: Limits) -> PlanStatus:
    summary = summary_lines(plan, limits)
    if plan.route.steps:
        summary = [*heading("Route"), *route_lines(plan.route), *summary]
    if plan.goal == Rotate.name:  # It has no diff, so only its steps say what is approved.
        summary += [*heading("Steps"), *(line for hop in plan.hops for line in step_lines(hop))]
    if plan.decisions:
        summary += heading("Also")
        summary += [line for each in plan.decisions for line in paragraph(each.what)]
    return PlanStatus(digest, _text(summary), _findings(plan), _text(plan_diff(plan)))


def safe(text: str, limit: int = _MAX_MESSAGE) -> str:
    """Return a message as it may be stored, and printed by kubectl."""
    text = printable(redact(text))
    return text if len(text) <= limit else f"{text[:limit]}..."


def _text(lines: Iterable[Line]) -> str:
    text = redact("\n".join(map(str, lines)).strip("\n"))
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + _CUT


def _findings(plan: Plan) -> tuple[PlanFinding, ...]:
    """List the findings, blockers first. Those that say the same of several subjects are merged."""
    subjects: dict[tuple[str, str, str, str], list[str]] = {}
    for each in sorted(plan.findings, key=lambda each: each.severity != "blocker"):
        key = each.check, each.severity, each.message, each.fix
        subjects.setdefault(key, []).append(each.subject)
    merged = [
        PlanFinding(check, severity, safe(listed(sorted(set(about)))), safe(message), safe(fix))
        for (check, severity, message, fix), about in subjects.items()
    ]
    return tuple(merged[:_MAX_FINDINGS])
