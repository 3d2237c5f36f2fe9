"""Whether a fresh plan stays within one that the operator has seen."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, assert_never

from msgspec.structs import replace

from kubehop import yamlio
from kubehop.diff.compare import compare
from kubehop.diff.redact import redact_difference, redact_document
from kubehop.diff.redact.format1 import format1_value
from kubehop.diff.redact.vault import vault
from kubehop.errors import InputError, RefusedError
from kubehop.model import layout
from kubehop.model.planning.plan import Diff, Intent, Plan
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Kubeadm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
    Write,
    disturbs_control_plane,
)
from kubehop.model.text import listed
from kubehop.model.value import Document, to_json
from kubehop.plan.builder import shown
from kubehop.plan.redacted import redacted, safe_digest
from kubehop.plan.state import digest

_Writes = dict[tuple[str, str], Write]

_NAMED = 8
_OWN_DOING = ("image tag", "Corefile")
"""An earlier hop or stage can make these look like edits. Their changes are still compared."""


def unapproved(approved: Plan, fresh: Plan) -> list[str]:
    """List what the fresh plan does beyond the approved one.

    Doing less is fine: that is progress.
    """
    known = set(intents_of(approved))
    return _lines(each for each in intents_of(fresh) if each not in known)


def beyond_saved(saved: Plan, fresh: Plan) -> list[str]:
    return _lines(_beyond(saved, fresh))


def amended(saved: Plan, fresh: Plan) -> Plan:
    """Return the saved plan, with all that the fresh one does beyond it approved."""
    sealed = (replace(each, digest=_seal(each)) for each in _beyond(saved, fresh))
    return replace(saved, amendments=(*saved.amendments, *sealed))


def approval_code(saved: Plan, fresh: Plan) -> str:
    """Return a code that stands for exactly what the fresh plan does beyond the saved one."""
    return digest(" ".join([fresh.cluster, *sorted(map(_seal, _beyond(saved, fresh)))]))[:12]


def _seal(intent: Intent) -> str:
    """Return the digest by which an amendment is recognised. Its words are only for people."""
    return digest(to_json(intent).decode())


def _beyond(saved: Plan, fresh: Plan) -> list[Intent]:
    """List what goes beyond a saved plan, which also fixes the bytes of its first stage."""
    if saved.cluster != fresh.cluster:
        raise RefusedError(
            "The plan was made for another cluster. Check --kubeconfig and --context."
        )
    # Each intent as it is shown, and as the saved plan's format would have it.
    if is_format1 := saved.format == 1:
        fresh = _without_lost_comments(fresh)
    intents = list(
        zip(intents_of(fresh), intents_of(_in_format1(fresh) if is_format1 else fresh), strict=True)
    )
    if saved.hops and fresh.hops and saved.hops[0].title == fresh.hops[0].title:
        intents += _other_bytes(_writes(saved), _writes(fresh), is_format1)
    intents += [(each, each) for each in _dropped_precautions(saved, fresh)]
    known, seals = set(intents_of(saved)), {each.digest for each in saved.amendments}
    return [
        intent
        for intent, as_saved in dict.fromkeys(intents)
        if as_saved not in known and seals.isdisjoint(map(_seal, (intent, as_saved)))
    ]


def _without_lost_comments(plan: Plan) -> Plan:
    """Leave out lost comments: whoever approved a plan of format 1 approved their loss."""

    def kept(diff: Diff) -> Diff:
        return replace(diff, changes=tuple(c for c in diff.changes if c.path[:1] != ("#",)))

    hops = (replace(hop, diffs=tuple(map(kept, hop.diffs))) for hop in plan.hops)
    return replace(plan, hops=tuple(hops))


def _in_format1(plan: Plan) -> Plan:
    """Return the plan with its values redacted as format 1 had them. It must never be shown."""

    def respelled(diff: Diff) -> Diff:
        changes = (replace(c, new=_format1(c.new, c.path)) for c in diff.changes)
        return replace(diff, changes=tuple(changes))

    return replace(
        plan,
        edits=tuple(replace(edit, live=_format1(edit.live, edit.path)) for edit in plan.edits),
        hops=tuple(replace(hop, diffs=tuple(map(respelled, hop.diffs))) for hop in plan.hops),
    )


def _format1(value: object, path: tuple[str, ...] = ()) -> Any:
    return format1_value(vault().reveal(value), path)


def comings_and_goings(saved: Plan, fresh: Plan) -> list[str]:
    """List the nodes that have joined, left or been cordoned. That alone needs no approval."""
    if not saved.nodes:
        return []
    before, now = set(saved.nodes), set(fresh.nodes)
    moves = {
        "joined": now - before,
        "left": before - now,
        "cordoned": set(fresh.cordoned) - set(saved.cordoned),
        "uncordoned": (set(saved.cordoned) - set(fresh.cordoned)) & now,
    }
    return [f"  {verb}: {_named(sorted(nodes))}" for verb, nodes in moves.items() if nodes]


def _lines(intents: Iterable[Intent]) -> list[str]:
    nodes: dict[str, list[str]] = {}
    for each in dict.fromkeys(intents):
        nodes.setdefault(each.what, []).extend(filter(None, [each.node]))
    return [f"  {what} on {_named(on)}" if on else f"  {what}" for what, on in nodes.items()]


def _named(nodes: list[str]) -> str:
    return listed(nodes, _NAMED)


def _dropped_precautions(saved: Plan, fresh: Plan) -> Iterator[Intent]:
    """Yield each precaution that the saved plan takes and the fresh one does not."""
    before, now = ([s for hop in plan.hops for s in hop.all_steps] for plan in (saved, fresh))
    if saved.backup and not fresh.backup and any(map(disturbs_control_plane, now)):
        yield Intent("no backup is taken first", "")
    if any(map(_is_trial, before)) and now and not any(map(_is_trial, now)):
        yield Intent("the change is made without a trial (--try)", "")


def _is_trial(step: Step | Kubeadm) -> bool:
    return isinstance(step, Swap) and step.trial > 0


def intents_of(plan: Plan) -> Iterator[Intent]:
    """Yield all that a plan does or carries, and that needs approval."""
    yield from plan.decisions if plan.hops else ()
    for edit in plan.edits if plan.hops else ():
        if edit.label not in _OWN_DOING:
            # The label names the container only while the pod has a sidecar, which may be dropped.
            label = edit.label.removeprefix(f"container {edit.target.rpartition('/')[2]} ")
            edit_line = f"the hand edit {label} = {shown(edit.live)} in {edit.target}"
            yield from (Intent(edit_line, node) for node in edit.nodes or ("",))
    for hop in plan.hops:
        for diff in hop.diffs:
            for change in diff.changes:
                change_line = f"{hop.title}: {change.label} = {shown(change.new)} in {diff.target}"
                yield from (Intent(change_line, node) for node in diff.nodes or ("",))
        for step in hop.all_steps:
            for what, node in _effects(step):
                yield Intent(f"{hop.title}: {what}", node)


def _effects(step: Step | Kubeadm) -> Iterator[tuple[str, str]]:
    """Yield what a step does that needs approval and that no diff shows, each with its node."""
    match step:
        case Swap() | Kubeadm():
            for package in step.packages.installs if step.packages else ():
                yield f"the package {package.name}", step.node
            if isinstance(step, Swap):
                yield "a swap", step.node
                for send in step.sends:
                    yield f"the file {send.path} with {redacted(send).digest}", step.node
        case Roll():
            if step.drain:
                yield "a drain", step.node
            for part in step.upkeep.parts if step.upkeep else ():
                yield part, step.node
        case Replace():
            yield f"the pool {step.pool.name} is replaced", ""
        case Action():
            yield step.description, step.node
        case Backup() | Confirm() | Workers() | Update() | SwitchAddons():
            pass
        case _:
            assert_never(step)


def _other_bytes(
    saved: _Writes, fresh: _Writes, is_format1: bool
) -> Iterator[tuple[Intent, Intent]]:
    """Yield the files that would get other bytes, each as it is shown and as it was sealed."""
    digest_of = cache(safe_digest)
    for (node, path), write in fresh.items():
        before = saved.get((node, path), write)
        if before.digest == write.digest or digest_of(before) == digest_of(write):
            continue
        what = _differing(before, write, _format1 if is_format1 else redact_document)
        if is_format1 and not what:  # Its kubehop dropped comments and respelled edits.
            continue
        intent = Intent(f"{path} gets {what or 'other bytes'}", node, digest_of(write))
        yield intent, replace(intent, digest=write.digest) if is_format1 else intent


def _differing(old: Write, new: Write, redact: Callable[[Document], Document]) -> str:
    """Name what differs in meaning, if anything. A saved plan is redacted, so both sides are."""
    try:
        documents = [redact(yamlio.load(write.text or "", write.path)) for write in (old, new)]
        labels = [redact_difference(difference).label for difference in compare(*documents)]
    except InputError:  # Not every file is YAML.
        return "other bytes"
    return f"another {', '.join(labels)}" if labels else ""


def _writes(plan: Plan) -> _Writes:
    return {
        (step.node, write.path): write
        for step in plan.hops[0].all_steps
        if isinstance(step, Swap)
        for write in step.writes
        if not write.path.startswith(layout.HOME)
    }
