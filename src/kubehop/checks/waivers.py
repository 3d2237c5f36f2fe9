"""Waivers go by a check's name. There is none for everything."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from kubehop.model.planning.finding import Finding
from kubehop.model.planning.request import Request

_ORDER = ("blocker", "warning", "waived")


def apply_waivers(findings: Iterable[Finding], request: Request) -> list[Finding]:
    """Each finding once, waived where it may be, and the gravest first."""
    settled = [
        replace(each, severity="waived") if is_waived(each, request.waives) else each
        for each in dict.fromkeys(findings)
    ]
    return sorted(settled, key=lambda finding: _ORDER.index(finding.severity))


def is_waived(finding: Finding, waives: Callable[[str], bool]) -> bool:
    """By its check, or as `CHECK=SUBJECT` by itself."""
    names = (finding.check, f"{finding.check}={finding.subject}")
    return finding.waivable and any(map(waives, names))
