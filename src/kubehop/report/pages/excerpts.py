"""What a page shows of a long list, so that 5,000 nodes read like five."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeVar

from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Diff, Edit
from kubehop.model.text import listed
from kubehop.report.run.timeline import Lane

T = TypeVar("T", Diff, Edit)

_LANES = 25
_PLACES = 7
_NAME_ROOM = 60
_SEVERITIES = ("blocker", "warning", "waived")


class SharedFinding(NamedTuple):
    """One finding, and all the subjects that have it."""

    finding: Finding
    subjects: list[str]


def few(names: Sequence[str]) -> str:
    """List as many names as fit in a line, and count the rest."""
    fitting = 1
    while fitting < len(names) and len(", ".join(names[: fitting + 1])) <= _NAME_ROOM:
        fitting += 1
    return listed(names, fitting)


def by_check(findings: Iterable[Finding]) -> list[list[SharedFinding]]:
    """Group findings by check, blockers first. Those with the same text share an entry."""
    checks: dict[tuple[str, str], dict[object, SharedFinding]] = {}
    for each in sorted(findings, key=lambda each: _SEVERITIES.index(each.severity)):
        entries = checks.setdefault((each.severity, each.check), {})
        entry = entries.setdefault((each.message, each.fix, each.hop), SharedFinding(each, []))
        entry.subjects.append(each.subject)
    return [list(entries.values()) for entries in checks.values()]


def by_target(items: Iterable[T]) -> tuple[list[T], list[T]]:
    """Split off each file's first few groups of nodes, so that no file crowds another out."""
    places: Counter[str] = Counter()
    ranks: dict[tuple[str, tuple[str, ...]], int] = {}
    shown: list[T] = []
    rest: list[T] = []
    for each in items:
        if (key := (each.target, each.nodes)) not in ranks:
            places[each.target] += 1
            ranks[key] = places[each.target]
        (shown if ranks[key] <= _PLACES else rest).append(each)
    return shown, rest


def notable(lanes: Sequence[Lane], control_plane: Collection[str]) -> tuple[list[Lane], list[Lane]]:
    """Split off the lanes to show: the control plane, those in trouble, and the slowest."""

    def rank(lane: Lane) -> tuple[bool, bool, bool, float]:
        central = not lane.subject or lane.subject in control_plane
        stopped = any(span.kind == "unfinished" for span in lane.spans)
        return central, stopped, lane.troubled, lane.busy

    chosen = {lane.subject for lane in sorted(lanes, key=rank, reverse=True)[:_LANES]}
    return (
        [lane for lane in lanes if lane.subject in chosen],
        [lane for lane in lanes if lane.subject not in chosen],
    )
