"""A plan or a run as one document: HTML for a change board, or Markdown for a ticket."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from kubehop.model.finding import Finding
from kubehop.model.plan import Plan
from kubehop.model.version import Version
from kubehop.report.cohorts import cohorts
from kubehop.report.diff import diff_lines, edit_lines, place
from kubehop.report.plan import step_lines
from kubehop.report.terminal import Line, count, names, printable
from kubehop.report.timeline import Lane, Outcome, clock

Form = Literal["html", "md"]

_LANES = 40
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$!#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def page(
    form: Form, plan: Plan, kubelets: Mapping[str, Version], outcome: Outcome | None = None
) -> str:
    """`kubelets` are the nodes' versions at the start. Redact `plan` and `outcome` first."""
    templates = Environment(
        loader=PackageLoader("kubehop.report"),
        autoescape=form == "html",
        finalize=_plain if form == "html" else _markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"names": names, "counted": count, "clock": clock, "fenced": _fenced}
    shown, others = _notable(outcome.lanes if outcome else ())
    return templates.get_template(f"page.{form}.j2").render(
        plan=plan,
        outcome=outcome,
        verdict=outcome.end if outcome else "blocked" if plan.blockers else "ready",
        nodes=len(kubelets),
        cohorts=cohorts(plan.route, kubelets),
        findings=_grouped(plan.findings),
        carried=edit_lines(edit for edit in plan.edits if not edit.dropped),
        lanes=shown,
        other_lanes=others,
        place=place,
        diff_lines=diff_lines,
        step_lines=step_lines,
    )


def _grouped(findings: Iterable[Finding]) -> list[tuple[Finding, list[str]]]:
    """One entry for all the subjects of which the same is said."""
    groups: dict[tuple[object, ...], tuple[Finding, list[str]]] = {}
    for each in findings:
        key = each.severity, each.check, each.message, each.fix, each.hop
        groups.setdefault(key, (each, []))[1].append(each.subject)
    return list(groups.values())


def _notable(lanes: tuple[Lane, ...]) -> tuple[list[Lane], list[Lane]]:
    """Those in trouble and the slowest, and then the rest."""
    ranked = sorted(lanes, key=lambda lane: (not lane.troubled, -lane.busy))
    chosen = {lane.subject for lane in ranked[:_LANES]}
    return (
        [lane for lane in lanes if lane.subject in chosen],
        [lane for lane in lanes if lane.subject not in chosen],
    )


class _Block(str):
    """Markdown that needs no escaping."""


def _fenced(lines: Iterable[Line], language: str = "text") -> _Block:
    """The fence is longer than any inside it."""
    margin = "    " if language == "diff" else "  "  # A diff is coloured by its first column.
    text = "\n".join(printable(str(line)).removeprefix(margin) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return _Block(f"{fence}{language}\n{text}\n{fence}")


def _plain(value: object) -> object:
    return value if hasattr(value, "__html__") else printable(str(value))


def _markdown(value: object) -> str:
    if isinstance(value, _Block):
        return value
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(str(value)).split()))
