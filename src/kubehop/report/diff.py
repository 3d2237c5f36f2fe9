"""Differences and hand edits, grouped by the file and the nodes that have them."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from kubehop.model.difference import Difference
from kubehop.model.layout import KUBELET
from kubehop.model.planning.plan import Change, Diff, Edit, Plan
from kubehop.report.terminal import Line, heading, names, styled, value
from kubehop.report.values import SIGN_STYLES, block_diff, block_lines, needs_block

_REASONS = {
    "release": "new release",
    "config": "stored config",
    "patch": "patch",
    "dropped": "hand edit dropped",
}
_BLOCK_INDENT = 8


def plan_diff(plan: Plan) -> list[Line]:
    """Show what each hop changes, and the hand edits and patches that it keeps."""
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
    return [styled(line, SIGN_STYLES.get(line[:1], "")) for line in text.split("\n") if line]


def change_lines(change: Change | Difference, why: str = "", indent: int = 4) -> list[Line]:
    """Show one change: + is added, - is removed, and ~ has another value."""
    sign = "~"
    if change.old is None:
        sign = "+"
    elif change.new is None:
        sign = "-"
    if needs_block(change.old, change.new):
        text, block = change.label, block_diff(change.old, change.new, indent + 4)
    else:
        sides = [value(side) for side in (change.old, change.new) if side is not None]
        text, block = f"{change.label}: {' -> '.join(sides)}", []
    line = styled(f"{' ' * indent}{sign} {text}", SIGN_STYLES[sign])
    return [line + styled(f"  ({why})" if why else "", "dim"), *block]


def edit_lines(edits: Iterable[Edit], sign: str = "") -> list[Line]:
    """List hand edits with their IDs. `sign` says what happens to them: = stays, and - goes."""
    groups: dict[str, list[Edit]] = {}
    for edit in edits:
        groups.setdefault(place(edit.target, edit.nodes), []).append(edit)
    lines: list[Line] = []
    for where, group in groups.items():
        lines.append(styled(f"  {where}", "cyan"))
        for edit in group:
            text, block = _describe_edit(edit)
            mark = f"{sign} {edit.id}" if sign else edit.id
            lines += [styled(f"    {mark}  ", "dim") + styled(text), *block]
    return lines


def place(target: str, nodes: Sequence[str]) -> str:
    """Name a file on some nodes, or an API object."""
    what = "kubelet config" if target == KUBELET else target
    return f"{what} on {names(nodes)}" if nodes else what


def _describe_edit(edit: Edit) -> tuple[str, list[Line]]:
    """Return the text after an edit's ID, and the lines below it."""
    source = "the stored config" if edit.stored else "kubeadm"
    if not needs_block(edit.stock, edit.live):
        text = f"{edit.label}: {value(edit.live)}"
        if edit.live is None:
            text = f"{edit.label} is removed"
        return text if edit.stock is None else f"{text}  ({source} has {value(edit.stock)})", []
    if edit.stock is None:
        return f"{edit.label}:", block_lines(edit.live, _BLOCK_INDENT)
    if edit.live is None:
        text = f"{edit.label} is removed  ({source} has this)"
        return text, block_lines(edit.stock, _BLOCK_INDENT)
    return f"{edit.label}  (- {source}, + the edit)", block_diff(
        edit.stock, edit.live, _BLOCK_INDENT
    )
