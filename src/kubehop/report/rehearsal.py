"""How a rehearsal went, and what it could not show."""

from collections.abc import Iterable

from kubehop.model.rehearsal import Attempt, Rehearsal
from kubehop.report.plan import finding_lines
from kubehop.report.terminal import Line, count, heading, paragraph, styled, table

_ALWAYS_MISSING = (
    "No twin has your workloads, data, network plugin, operating system, load balancer, hooks or "
    "kube-proxy settings. Its etcd and CoreDNS are one build each, whatever the tag."
)


def rehearsal_lines(done: Rehearsal) -> list[Line]:
    """Show the verdict, each command that ran on the twin, and what the twin lacked."""
    verdict = styled("passed", "bold green") if done.passed else styled("FAILED", "bold red")
    lines: list[Line] = [
        "",
        styled(f"Rehearsal of {done.start} to {done.target}: ", "bold") + verdict,
    ]
    rows = [(each.command, _outcome(each)) for each in done.attempts]
    tried = done.changes - len(done.unrehearsed)
    rows.append(
        ("plan", f"the twin's had {tried} of the cluster's {count(done.changes, 'change')}")
    )
    if not done.attempts[0].exit_code:
        rows.append(("hand edits", f"{len(done.kept)} kept, {len(done.lost)} lost"))
    lines += table(rows, indent=2)
    lines += [line for each in done.attempts for line in paragraph(each.error, 4, "red")]
    lines += [*heading("The twin's nodes, and their models"), *table([*done.nodes.items()], 2)]
    lines += _listed("Hand edits that were LOST", done.lost)
    lines += _listed("Hand edits that were kept", done.kept)
    lines += _listed("Changes that were not rehearsed", done.unrehearsed)
    lines += heading("Not reproduced")
    for why in dict.fromkeys(gap.why for gap in done.gaps):
        lines += paragraph(why)
        lines += [line for gap in done.gaps if gap.why == why for line in paragraph(gap.what, 4)]
    lines += paragraph(_ALWAYS_MISSING)
    if done.blockers:
        lines += [*heading("The cluster's own plan is blocked"), *finding_lines(done.blockers)[2:]]
    return lines


def _outcome(attempt: Attempt) -> str:
    reads = f"{attempt.failed_reads:,} of {attempt.reads:,} API reads failed"
    if attempt.command == "backup restore":
        reads = "a restore stops the API"
    return f"exit {attempt.exit_code} after {attempt.seconds:.0f} s; {reads}"


def _listed(title: str, items: Iterable[str]) -> list[Line]:
    lines = [line for item in items for line in paragraph(item)]
    return [*heading(title), *lines] if lines else []
