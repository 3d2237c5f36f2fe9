"""A check, and what it found. The checks themselves are listed in `checks.py`."""

from dataclasses import dataclass
from typing import Literal

from kubehop.model.value import Value
from kubehop.model.version import Version

Severity = Literal["blocker", "warning", "waived"]


class Finding(Value, frozen=True):
    check: str
    """The stable name that `--waive` takes, such as `BarePod`."""
    subject: str
    """The node or object that it is about."""
    message: str
    fix: str
    severity: Severity = "blocker"
    waivable: bool = False
    hop: Version | None = None
    objects: tuple[str, ...] = ()
    """If the subject is a workload, its pods or Jobs that this is about."""

    def is_from(self, *checks: "Check") -> bool:
        return any(self.check == check.name for check in checks)


@dataclass(frozen=True)
class Check:
    """One kind of problem that kubehop looks for. Every `Finding` is made by a check."""

    name: str
    topic: str
    """The heading that it stands under in docs/reference/checks.md."""
    description: str
    """When it blocks, and when it warns."""
    waivable: bool = False
    waivable_when: str = ""
    """For the docs, if `--waive` lifts only some of its findings: which ones."""

    def finding(
        self,
        subject: str,
        message: str,
        fix: str,
        *,
        blocks: bool,
        hop: Version | None = None,
        waivable: bool = True,
    ) -> Finding:
        """Report a blocker or a warning. It is waivable if the check is, unless you pass False."""
        severity: Severity = "blocker" if blocks else "warning"
        return Finding(self.name, subject, message, fix, severity, self.waivable and waivable, hop)

    def blocker(
        self,
        subject: str,
        message: str,
        fix: str,
        *,
        hop: Version | None = None,
        waivable: bool = True,
    ) -> Finding:
        return self.finding(subject, message, fix, blocks=True, hop=hop, waivable=waivable)

    def warning(
        self,
        subject: str,
        message: str,
        fix: str,
        *,
        hop: Version | None = None,
        waivable: bool = True,
    ) -> Finding:
        return self.finding(subject, message, fix, blocks=False, hop=hop, waivable=waivable)
