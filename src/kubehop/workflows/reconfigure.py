"""Change settings: one node first, then the rest, and the stored config last."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace as changed

from msgspec.structs import replace

from kubehop.apply.balancer import restore_balancer
from kubehop.apply.context import Run
from kubehop.apply.history import recorded
from kubehop.apply.runner import run_steps
from kubehop.config.settings import changes
from kubehop.diff.compare import compare
from kubehop.errors import InputError, KubehopError, PausedError, RefusedError
from kubehop.host.whoami import operator
from kubehop.model.layout import KUBELET
from kubehop.model.limits import Limits
from kubehop.model.plan import Hop, Plan
from kubehop.model.snapshot import Snapshot
from kubehop.model.steps import Roll, Step, Swap
from kubehop.observe.access import Access
from kubehop.plan.edits import read_render
from kubehop.plan.goal import Goal
from kubehop.plan.history import Revision, history_of, resumed
from kubehop.plan.reconfigure import Proposal
from kubehop.plan.undo import undo
from kubehop.plan.versions import stored_version
from kubehop.workflows.execute import Approve, await_turn, require_unblocked, running
from kubehop.workflows.interrupt import Interrupt
from kubehop.workflows.reconfigure_survey import survey_settings


async def reconfigure(
    access: Access,
    goal: Goal,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Approve,
    interrupt: Interrupt | None = None,
    trial: tuple[int, Callable[[str], Awaitable[bool]]] | None = None,
) -> Plan:
    """`trial` has the seconds for the first node's trial, and asks whether to keep it."""
    await await_turn(access)
    snapshot, proposal, plan = await survey_settings(access, goal, patches, join=True)
    require_unblocked(plan.findings)
    if trial and plan.hops:
        plan = replace(plan, hops=(_on_trial(plan.hops[0], trial[0]),))
    if not await approve(plan):
        raise RefusedError("The change was not approved.")
    fresh = _revision(snapshot, goal, proposal)
    earlier = resumed(snapshot, fresh)
    if not plan.hops:
        await restore_balancer(access, limits)
        if not earlier:
            return plan

    # What others have stored has no old value here to go back to.
    revision = earlier or (fresh if fresh.replaced or changes(fresh.old, fresh.new) else None)
    run = Run(access, snapshot, limits, plan.request.waives, keeps=trial[1] if trial else None)
    async with running(run, "reconfigure", interrupt), recorded(run, revision):
        for hop in plan.hops:
            try:
                await run_steps(run, hop.steps)
            except PausedError:
                raise
            except KubehopError as error:
                await _take_back(run, undo(snapshot, hop, run.finished, proposal.digests), error)
                raise
    return plan


async def _take_back(run: Run, steps: list[Step], cause: KubehopError) -> None:
    if not steps or run.unsound:
        return
    run.access.warn("", "taking the change back everywhere")
    run.limits, run.stop_reason = changed(run.limits, until=None, windows=(), gates=()), ""
    try:
        await run_steps(run, steps)
    except KubehopError as error:
        raise RefusedError(f"{cause}\nTaking it back failed too: {error}") from None
    run.changed = False
    cause.args = (f"{cause}\nAll that this run had changed was taken back.",)


def _on_trial(hop: Hop, seconds: int) -> Hop:
    first, *rest = hop.steps
    if isinstance(first, Swap):
        first = replace(first, trial=seconds)
    elif isinstance(first, Roll) and first.swap:
        first = replace(first, swap=replace(first.swap, trial=seconds))
    else:
        raise InputError("--try needs a change to a node's files. Leave it out for this one.")
    return replace(hop, steps=(first, *rest))


def _revision(snapshot: Snapshot, goal: Goal, proposal: Proposal) -> Revision:
    old, new = proposal.old, proposal.new
    on_nodes = {}
    for name, document in proposal.kubelets.items():
        made = snapshot.renders[stored_version(snapshot)].files[name][KUBELET]
        base = read_render(KUBELET, made.patched)
        if found := compare(base, document):
            on_nodes[name] = tuple(found)
            old, new = replace(old, kubelet=base), replace(new, kubelet=document)  # One, to show.
    history = history_of(snapshot)
    return Revision(
        number=history[-1].number + 1 if history else 1,
        at=f"{snapshot.taken:%Y-%m-%dT%H:%M:%SZ}",
        by=operator(),
        title=goal.title,
        selector=goal.selector,
        old=old,
        new=new,
        replaced={
            node: {send.path: proposal.digests[node][send.path] for send in sends}
            for node, sends in proposal.sends.items()
            if sends
        },
        on_nodes=on_nodes,
    )
