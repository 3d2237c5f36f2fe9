"""Apply `--waive`. It takes the name of a check; nothing waives all checks at once."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from kubehop.checks.hops import first_drains
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.planning.request import Request

_ORDER = ("blocker", "warning", "waived")
_RANDOM_END = re.compile(r"[bcdfghjklmnpqrstvwxz2456789]{5}$")
"""What the API server adds to a pod's generateName."""


def apply_waivers(
    findings: Iterable[Finding], request: Request, hops: Sequence[Hop] = ()
) -> list[Finding]:
    """Mark the waived findings, drop duplicates, and sort blockers first.

    If the hops drain a node, it also warns of each waiver for an object that matches nothing.
    """
    settled = [
        replace(each, severity="waived")
        if is_waived(each, request.waives) or _is_handed_down(each, request.waivers)
        else each
        for each in dict.fromkeys(findings)
    ]
    settled += list(_unused(settled, request.waivers)) if first_drains(hops) else []
    return sorted(settled, key=lambda finding: _ORDER.index(finding.severity))


def is_waived(finding: Finding, waives: Callable[[str], bool]) -> bool:
    """Whether the finding is waivable, and is waived as a whole or for each of its objects."""
    singly = bool(finding.objects) and all(map(waives, _single_waivers(finding)))
    return finding.waivable and (singly or any(map(waives, _whole_waivers(finding))))


def waived_in_run(plan: Plan) -> Callable[[str], bool]:
    """Return what a run of the plan may waive. A waived workload stays so as its pods move."""
    workloads = tuple(
        f"{each.check}={each.subject}"
        for each in plan.findings
        if each.severity == "waived" and _is_about_pods(each)
    )
    names = {name.lower() for name in (*plan.request.waivers, *workloads)}
    return lambda name: name.lower() in names


def with_waivers(plan: Plan, waives: Callable[[str], bool]) -> Plan:
    """Waive in a later plan of a run the workloads that were waived when the run began."""
    findings = (
        replace(each, severity="waived") if each.objects and is_waived(each, waives) else each
        for each in plan.findings
    )
    return replace(plan, findings=tuple(findings))


def waivers_for(check: str, subject: str) -> Iterator[str]:
    """Yield each waiver that covers all of that check's finding about the subject."""
    yield check
    yield f"{check}={subject}"
    namespace, slash, _ = subject.partition("/")
    if slash:
        yield f"{check}={namespace}/*"


def _whole_waivers(finding: Finding) -> Iterator[str]:
    return waivers_for(finding.check, finding.subject)


def _single_waivers(finding: Finding) -> list[str]:
    return [f"{finding.check}={name}" for name in finding.objects]


def _is_about_pods(finding: Finding) -> bool:
    return bool(finding.objects) and not finding.is_from(checks.JOB_CANNOT_RETRY)


def _is_handed_down(finding: Finding, waivers: Iterable[str]) -> bool:
    """Whether each pod has a waiver of its own, or that of a pod which it may have replaced."""
    if not (finding.waivable and _is_about_pods(finding)):
        return False
    given = Counter(map(_stem, {each.lower() for each in waivers}))
    return Counter(map(_stem, _single_waivers(finding))) <= given


def _stem(waiver: str) -> str:
    """Return a pod's waiver without the part of the name in which replicas differ."""
    return _RANDOM_END.sub("?", waiver.lower())


def _unused(findings: Sequence[Finding], waivers: Iterable[str]) -> Iterator[Finding]:
    names = {name.lower() for each in findings for name in _whole_waivers(each)}
    stems = {_stem(name) for each in findings for name in _single_waivers(each)}
    for waiver in dict.fromkeys(waivers):
        if "=" in waiver and waiver.lower() not in names and _stem(waiver) not in stems:
            yield checks.WAIVER_UNUSED.warning(
                waiver,
                "This waiver matches no finding of the plan.",
                "Copy the name from the finding, or remove the waiver.",
            )
