"""Differences and hand edits, one to a line."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import groupby

from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.planning.plan import Change, Diff, Edit, Plan
from kubehop.report.terminal import Line, heading, names, styled, value

_REASONS = {
    "release": "new release",
    "config": "stored config",
    "patch": "patch",
    "dropped": "hand edit dropped",
}
_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def plan_diff(plan: Plan) -> list[Line]:
    lines: list[Line] = []
    for hop in plan.hops:
        if hop.diffs:
            forecast = "" if hop is plan.hops[0] else " (a forecast)"
            lines += [*heading(f"Changes at {hop.version}{forecast}"), *diff_lines(hop.diffs)]
    kept = [edit for edit in plan.edits if not edit.dropped]
    if kept and plan.hops:
        lines += [*heading("Hand edits carried"), *edit_lines(kept, "=")]
    if plan.patched and plan.hops:
        lines += [*heading("Set by patches"), *edit_lines(plan.patched, "=")]
    return lines


def diff_lines(diffs: Iterable[Diff]) -> list[Line]:
    lines: list[Line] = []
    for (target, nodes), group in groupby(diffs, lambda diff: (diff.target, diff.nodes)):
        lines.append(styled(f"  {place(target, nodes)}", "cyan"))
        for change in (change for diff in group for change in diff.changes):
            lines += change_lines(change, _REASONS[change.reason])
    return lines


def unified_lines(text: str) -> list[Line]:
    return [styled(line, _STYLES.get(line[:1], "")) for line in text.split("\n") if line]


def change_lines(change: Change | Difference, why: str = "", indent: int = 4) -> list[Line]:
    sign = "+" if change.old is None else "-" if change.new is None else "~"
    said, more = _says(change.label, change.old, change.new)
    line = styled(f"{' ' * indent}{sign} {said}", _STYLES[sign])
    return [line + styled(f"  ({why})" if why else "", "dim"), *more]


def edit_lines(edits: Iterable[Edit], sign: str = "") -> list[Line]:
    groups: dict[str, list[Edit]] = {}
    for edit in edits:
        groups.setdefault(place(edit.target, edit.nodes), []).append(edit)
    lines: list[Line] = []
    for where, group in groups.items():
        lines.append(styled(f"  {where}", "cyan"))
        for edit in group:
            said, more = _edit_says(edit)
            lines += [styled(f"    {f'{sign} {edit.id}'.strip()}  ", "dim") + styled(said), *more]
    return lines


def place(target: str, nodes: Sequence[str]) -> str:
    what = "kubelet config" if target == KUBELET else target
    return f"{what} on {names(nodes)}" if nodes else what


def _edit_says(edit: Edit) -> tuple[str, list[Line]]:
    if _is_text(edit.stock, edit.live):
        return _says(edit.label, edit.stock, edit.live)
    said = f"{edit.label} is removed" if edit.live is None else f"{edit.label}: {value(edit.live)}"
    if edit.stock is None:
        return said, []
    source = "the stored config" if edit.stored else "kubeadm"
    return f"{said}  ({source} has {value(edit.stock)})", []


def _says(label: str, old: object, new: object) -> tuple[str, list[Line]]:
    if _is_text(old, new):
        diff = difflib.unified_diff(str(old).splitlines(), str(new).splitlines(), n=0)
        shown = (f"{line[0]} {line[1:]}" for line in list(diff)[2:] if line[0] != "@")
        return label, [styled(f"        {line}", _STYLES[line[0]]) for line in shown]
    sides = [value(side) for side in (old, new) if side is not None]
    return f"{label}: {' -> '.join(sides)}", []


def _is_text(*sides: object) -> bool:
    return all(isinstance(side, str) and "\n" in side for side in sides)
