"""How an upgrade went on a twin of the cluster."""

from kubehop.model.planning.finding import Finding
from kubehop.model.value import Value
from kubehop.model.version import Version


class Gap(Value, frozen=True):
    """Something in which the twin differs from the cluster."""

    what: str
    why: str


class Attempt(Value, frozen=True):
    """One command on the twin."""

    command: str
    exit_code: int
    error: str
    seconds: float
    reads: int
    """Of the API, ten a second while it ran."""
    failed_reads: int


class Rehearsal(Value, frozen=True):
    start: Version
    target: Version
    nodes: dict[str, str]
    """For each node of the twin, the one that it is modelled on."""
    attempts: tuple[Attempt, ...]
    kept: tuple[str, ...]
    """The hand edits that the twin still had afterwards."""
    lost: tuple[str, ...]
    changes: int
    """How many the cluster's plan has."""
    unrehearsed: tuple[str, ...]
    """Those that the twin's plan lacked."""
    gaps: tuple[Gap, ...]
    blockers: tuple[Finding, ...]
    """Of the cluster's own plan."""

    @property
    def passed(self) -> bool:
        return not self.lost and not any(each.exit_code for each in self.attempts)
