"""A change of settings, its history, and certificates."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from kubehop.config.settings import changes
from kubehop.diff.redact import redact_difference
from kubehop.model.difference import Difference
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.status import CertificateStatus
from kubehop.plan.settings.history import Revision
from kubehop.plan.settings.unfinished import ends_unfinished
from kubehop.report.diff import change_lines, diff_lines, edit_lines, place
from kubehop.report.plan import finding_lines, step_lines
from kubehop.report.terminal import Line, heading, names, paragraph, styled, table, value


def change_plan_lines(plan: Plan) -> list[Line]:
    """Show the steps, changes and findings of a plan that keeps the version."""
    if not plan.hops:
        verdict = "Only the history changes." if ends_unfinished(plan) else "Nothing to do."
        return [verdict, *finding_lines(plan.findings)]
    lines: list[Line] = [styled("Steps", "bold")]
    if plan.stages:
        nodes = names([stage.node for stage in plan.stages])
        lines += paragraph(f"First pull the new images on {nodes}. Nothing restarts.", 4)
    if plan.backup:
        lines += step_lines(Hop(plan.request.target, (plan.backup,), ()))
    for hop in plan.hops:
        lines += step_lines(hop)
    if diffs := [diff for hop in plan.hops for diff in hop.diffs]:
        lines += [*heading("Changes"), *diff_lines(diffs)]
    if dropped := [edit for edit in plan.edits if edit.dropped]:
        lines += [*heading("Hand edits that go"), *edit_lines(dropped, "-")]
        lines += paragraph("`kubehop config rollback` brings them back.")
    if len(dropped) < len(plan.edits):
        lines += [
            "",
            f"{'Other hand' if dropped else 'Hand'} edits stay. `kubehop drift` lists them.",
        ]
    return [*lines, *finding_lines(plan.findings)]


def history_lines(history: Sequence[Revision], begun: Revision | None = None) -> list[Line]:
    """List the revisions with their changes. `begun` is one that has not finished."""
    lines: list[Line] = [] if history or begun else ["No change is recorded."]
    for each in [*history, begun] if begun else history:
        where = f" on {each.selector}" if each.selector else ""
        title = styled(f"{each.number}  {each.at}  {each.by}  {each.title}{where}", "bold")
        lines.append(title + styled("  UNFINISHED", "yellow") if each is begun else title)
        for change in changes(each.old, each.new):
            lines += change_lines(redact_difference(change))
        lines += [f"    ~ {path}" for path in each.sent_paths]
        for sign, edits in (("-", each.removed_edits), ("+", each.restored_edits)):
            for edit in edits:
                where = place(edit.target, list(filter(None, edit.nodes)))
                label = redact_difference(edit.edit).label
                lines.append(f"    {sign} the hand edit of {label} in {where}")
    return lines


def running_lines(
    key: str, stored: object, others: Mapping[str, object], silent: Sequence[str]
) -> list[Line]:
    """Name the nodes that run with another value than the stored one, for `config get`."""
    nodes: dict[str, list[str]] = {}
    for node, running in others.items():
        shown = redact_difference(Difference(tuple(key.split(".")), key, None, running)).new
        how = "without it" if running is None else f"with {value(shown)}"
        nodes.setdefault(how, []).append(node)
    sentences = [f"It runs {how} on {names(group)}." for how, group in nodes.items()]
    if sentences:
        first = f"{key} is not stored." if stored is None else f"This is the stored {key}."
        sentences = [first, *sentences, "`kubehop drift` lists hand edits."]
    if silent:
        sentences.append(f"What runs on {names(silent)} is unknown: the API did not tell.")
    return paragraph(" ".join(sentences), 0, "yellow") if sentences else []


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
    sentence = f"The earliest expiry is {first.expires:%Y-%m-%d}, of {first.name} on {first.node}."
    return paragraph(sentence, indent=0)
