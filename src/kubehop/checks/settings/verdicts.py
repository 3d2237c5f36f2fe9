"""Findings from what the programs said of their settings in a dry start."""

from collections.abc import Iterable, Iterator, Sequence

from kubehop.model.cluster.snapshot import Snapshot, Verdict
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop


def check_verdicts(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    versions = {hop.version for hop in hops}
    return findings_of(each for each in snapshot.verdicts if each.hop in versions)


def findings_of(verdicts: Iterable[Verdict]) -> Iterator[Finding]:
    """Report each refusal, and each program that gave no verdict, at its first hop."""
    first: dict[tuple[str, str], Verdict] = {}
    for verdict in sorted(verdicts, key=lambda each: each.hop):
        first.setdefault((verdict.subject, verdict.outcome), verdict)
    for verdict in first.values():
        subject, reason = verdict.subject, verdict.reason.rstrip(".")
        alike = f" {verdict.others} other node(s) have the same settings." if verdict.others else ""
        if verdict.outcome == "refused":
            yield checks.REJECTED_SETTING.blocker(
                subject,
                f"It would not start. In a sandbox, it said: {reason}.{alike}",
                "Correct the setting or the file that it names.",
                hop=verdict.hop,
            )
        elif verdict.outcome == "unasked":
            yield checks.FLAGS_UNCHECKED.warning(
                subject,
                f"Its settings could not be tried in a sandbox: {reason}.{alike}",
                "If it does not start with them, it is rolled back.",
                hop=verdict.hop,
            )
