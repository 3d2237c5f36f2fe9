"""A change of settings, its history, and certificates."""

from collections.abc import Sequence
from datetime import UTC, datetime

from kubehop.config.settings import changes
from kubehop.diff.redact import redact_difference
from kubehop.model.plan import Plan
from kubehop.model.status import CertificateStatus
from kubehop.plan.history import Revision
from kubehop.report.diff import change_lines, diff_lines
from kubehop.report.plan import finding_lines, step_lines
from kubehop.report.terminal import Line, heading, paragraph, styled, table


def change_plan_lines(plan: Plan) -> list[Line]:
    if not plan.hops:
        return ["Nothing to do.", *finding_lines(plan.findings)]
    [hop] = plan.hops
    lines = [styled("Steps", "bold"), *step_lines(hop)]
    lines += [*heading("Changes"), *diff_lines(hop.diffs)] if hop.diffs else []
    if plan.edits:
        lines += ["", "Hand edits stay. `kubehop drift` lists them."]
    return [*lines, *finding_lines(plan.findings)]


def history_lines(history: Sequence[Revision]) -> list[Line]:
    lines: list[Line] = [] if history else ["No change is recorded."]
    for each in history:
        where = f" on {each.selector}" if each.selector else ""
        lines.append(styled(f"{each.number}  {each.at}  {each.by}  {each.title}{where}", "bold"))
        for change in changes(each.old, each.new):
            lines += change_lines(redact_difference(change))
        sent = {path for paths in each.replaced.values() for path in paths}
        lines += [f"    ~ {path}" for path in sorted(sent)]
    return lines


def certificate_lines(certificates: Sequence[CertificateStatus]) -> list[Line]:
    now = datetime.now(UTC)
    rows = [
        (
            c.node,
            c.name,
            f"{c.expires:%Y-%m-%d}",
            "EXPIRED" if c.expires < now else (c.expires - now).days,
            c.renewal,
        )
        for c in certificates
    ]
    lines = table([("NODE", "CERTIFICATE", "EXPIRES", "DAYS", "RENEWED BY"), *rows], header=True)
    return [*lines, "", *expiry_lines(min(certificates, key=lambda c: c.expires, default=None))]


def expiry_lines(first: CertificateStatus | None) -> list[Line]:
    if not first:
        return []
    said = f"The earliest expiry is {first.expires:%Y-%m-%d}, of {first.name} on {first.node}."
    return paragraph(said, indent=0)
