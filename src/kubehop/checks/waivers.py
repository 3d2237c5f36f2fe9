"""Apply `--waive`. It takes the name of a check; nothing waives all checks at once."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from kubehop.model.planning.finding import Finding
from kubehop.model.planning.request import Request

_ORDER = ("blocker", "warning", "waived")


def apply_waivers(findings: Iterable[Finding], request: Request) -> list[Finding]:
    """Mark the waived findings, drop duplicates, and sort blockers first."""
    settled = [
        replace(each, severity="waived") if is_waived(each, request.waives) else each
        for each in dict.fromkeys(findings)
    ]
    return sorted(settled, key=lambda finding: _ORDER.index(finding.severity))


def is_waived(finding: Finding, waives: Callable[[str], bool]) -> bool:
    """Whether the finding is waivable, and is waived as `CHECK` or as `CHECK=SUBJECT`."""
    names = (finding.check, f"{finding.check}={finding.subject}")
    return finding.waivable and any(map(waives, names))
