"""The text output of `status --all-contexts`."""

from collections.abc import Sequence
from datetime import date

from kubehop.model.status import ContextStatus
from kubehop.model.version import Version
from kubehop.report.terminal import Line, paragraph, table

_HEADER = ("CONTEXT", "API SERVERS", "KUBELETS", "END OF LIFE", "HEADROOM", "CERTIFICATE")


def context_lines(contexts: Sequence[ContextStatus]) -> list[Line]:
    lines = table([_HEADER, *map(_row, contexts)], header=True)
    for each in contexts:
        if each.problem:
            lines += ["", *paragraph(f"{each.context}: {each.problem}", 0, "yellow")]
    return lines


def _row(status: ContextStatus) -> tuple[str, ...]:
    return (
        status.context,
        _span(status.apiservers),
        _span(status.kubelets),
        _day(status.end_of_life),
        f"to {status.furthest}" if status.furthest else "?",
        _day(status.certificate_expires.date() if status.certificate_expires else None),
    )


def _span(versions: Sequence[Version]) -> str:
    return " to ".join(dict.fromkeys(map(str, (*versions[:1], *versions[-1:])))) or "?"


def _day(day: date | None) -> str:
    if not day:
        return "?"
    return f"{day} (past)" if day < date.today() else str(day)
