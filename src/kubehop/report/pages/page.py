"""A plan or a run as one document: HTML for a change board, or Markdown for a ticket."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec.structs import replace

from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Hop, Plan
from kubehop.model.text import listed
from kubehop.model.version import Version
from kubehop.report.diff import diff_lines, edit_lines
from kubehop.report.duration import duration_lines
from kubehop.report.pages.cohorts import cohorts
from kubehop.report.pages.excerpts import by_check, by_target, few, notable
from kubehop.report.plan import step_lines
from kubehop.report.run.timeline import RunReport, clock, crowd
from kubehop.report.terminal import Line, count, one_line, printable

Form = Literal["html", "md"]

_DECISIONS = 50
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$!#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def page(
    form: Form,
    plan: Plan,
    kubelets: Mapping[str, Version],
    outcome: RunReport | None = None,
    limits: Limits | None = None,
) -> str:
    """Render the document. Redact `plan` and `outcome` first.

    `kubelets` are the nodes' versions at the start.
    """
    readiness = "blocked" if plan.blockers else "ready"
    rows = cohorts(plan.route, kubelets)
    central = {node for row in rows if row.control_plane for node in row.nodes}
    shown, others = notable(outcome.lanes if outcome else (), central)
    return (
        _templates(form)
        .get_template(f"page.{form}.j2")
        .render(
            plan=plan,
            outcome=outcome,
            verdict=outcome.end if outcome else readiness,
            written=_now(),
            nodes=len(kubelets),
            scope=_scope(plan),
            duration=list(map(str, duration_lines(plan, limits)[2:]))
            if limits and not outcome
            else [],
            cohorts=rows,
            findings=by_check(plan.findings),
            carried=[edit for edit in plan.edits if not edit.dropped],
            dropped=[edit for edit in plan.edits if edit.dropped],
            lanes=shown,
            other_lanes=others,
            crowd=crowd,
            by_target=by_target,
            diff_lines=diff_lines,
            edit_lines=edit_lines,
            step_lines=_steps,
        )
    )


def page_without_plan(form: Form, outcome: RunReport | None) -> str:
    """Render the report of a run that has shown no plan. With no `outcome`, it has not ended."""
    template = _templates(form).get_template(f"no_plan.{form}.j2")
    return template.render(outcome=outcome, written=_now())


def _templates(form: Form) -> Environment:
    templates = Environment(
        loader=PackageLoader("kubehop.report"),
        autoescape=form == "html",
        finalize=_plain if form == "html" else _markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"few": few, "counted": count, "clock": clock, "fenced": _fenced}
    return templates


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def _scope(plan: Plan) -> dict[str, str]:
    """Label the options that an approver must know of, and what they leave out."""
    request = plan.request
    facts = {
        "Workers": {"all": "", "minimal": "only as skew demands", "hold": "held"}[request.workers],
        "Selector": request.selector,
        "Held back": few(plan.route.held),
        "Only these phases": ", ".join(request.only),
        "Waived": ", ".join(dict.fromkeys(request.waivers)),
        "Approved after the plan was saved": few(
            list(dict.fromkeys(each.what for each in plan.amendments))
        ),
        "Also part of the plan": listed([each.what for each in plan.decisions], _DECISIONS),
        "Backup": "taken first" if plan.backup else "",
        "Staged first on": few(list(dict.fromkeys(stage.node for stage in plan.stages))),
    }
    return {label: text for label, text in facts.items() if text}


def _steps(hop: Hop) -> list[str]:
    """List the steps without the notes, which must show even where the steps are cut short."""
    return [str(line).removeprefix("  ") for line in step_lines(replace(hop, notes=()))]


class _Block(str):
    """Markdown that needs no escaping."""


def _fenced(lines: Iterable[Line], language: str = "text") -> _Block:
    """Put lines in a code block whose fence is longer than any inside it."""
    margin = "    " if language == "diff" else "  "  # A diff is coloured by its first column.
    text = "\n".join(one_line(str(line)).removeprefix(margin) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return _Block(f"{fence}{language}\n{text}\n{fence}")


def _plain(value: object) -> object:
    return value if hasattr(value, "__html__") else printable(str(value))


def _markdown(value: object) -> str:
    if isinstance(value, _Block):
        return value
    return _MARKUP.sub(r"\\\g<0>", re.sub(r"\s+", " ", printable(str(value))))
