"""What stops a plan before it runs: a blocker, or something that nobody has approved."""

from collections.abc import Iterable

from kubehop.errors import RefusedError
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Plan
from kubehop.model.text import listed
from kubehop.plan.approval import unapproved


class BlockedError(RefusedError):
    """A check blocks the plan."""


class PlanChangedError(RefusedError):
    """The plan that was made under the lock goes beyond the approved one."""


def require_unblocked(findings: Iterable[Finding]) -> None:
    """Refuse with every blocker at once. Subjects with the same problem share a line."""
    groups: dict[tuple[str, str], set[str]] = {}
    for each in findings:
        if each.severity == "blocker":
            waiver = f" Or pass --waive {each.check}." if each.waivable else ""
            message = each.message.removeprefix(f"{each.subject}: ").replace("\n", "\n  ")
            fix = each.fix.replace("\n", "\n  ")
            subject = each.subject.replace("\n", "\\n")  # Only a blocker may start a line.
            groups.setdefault((each.check, f"{message}\n  {fix}{waiver}"), set()).add(subject)
    lines = [
        f"[{check}] {listed(sorted(subjects))}: {problem}"
        for (check, problem), subjects in groups.items()
    ]
    if lines:
        raise BlockedError("\n".join(lines))


def require_within(approved: Plan, fresh: Plan) -> None:
    """Refuse a plan, made again under the lock, that is blocked or goes beyond the approved one.

    A question can wait for hours, and no lock is held meanwhile.
    """
    require_unblocked(fresh.findings)
    if news := unapproved(approved, fresh):
        changed = "The cluster has changed since the plan was shown. Nobody has approved:"
        advice = "Run the command again to see a new plan."
        raise PlanChangedError("\n".join([changed, *news, advice]))
