"""Change settings: one node first, then the rest, and the stored config last."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace as changed

from msgspec.structs import replace

from kubehop.engine.execute import (
    Approve,
    await_turn,
    require_unblocked,
    require_within,
    running,
)
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import require_unlocked
from kubehop.engine.runner import run_steps
from kubehop.errors import InputError, KubehopError, PausedError, RefusedError
from kubehop.goals.settings.history import recorded
from kubehop.goals.settings.planning import observe_and_plan_settings
from kubehop.model.cluster.encryption import keys_for
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Roll, Step, Swap
from kubehop.observe.access import Access
from kubehop.plan.settings.history import unfinished
from kubehop.plan.settings.request import SettingsRequest
from kubehop.plan.settings.undo import undo
from kubehop.steps.balancer import restore_balancer
from kubehop.steps.context import Run
from kubehop.steps.stage import stage


async def reconfigure(
    access: Access,
    goal: SettingsRequest,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Approve,
    interrupt: Interrupt | None = None,
    trial: tuple[int, Callable[[str], Awaitable[bool]]] | None = None,
) -> Plan:
    """`trial` has the seconds for the first node's trial, and asks whether to keep it."""
    await await_turn(access)
    snapshot, _, approved, _ = await observe_and_plan_settings(access, goal, patches, join=True)
    require_unblocked(approved.findings)
    seconds, keeps = trial or (0, None)
    approved = _on_trial(snapshot, approved, seconds)
    if not await approve(approved):
        raise RefusedError("The change was not approved.")
    if not approved.hops and not unfinished(snapshot):
        await require_unlocked(access.api)  # A live run's marks are no leftovers.
        await restore_balancer(access, limits)
        return approved

    run = Run(access, snapshot, limits, approved.request.waives, keeps=keeps)
    async with running(run, "reconfigure", interrupt):
        snapshot, proposal, plan, revision = await observe_and_plan_settings(access, goal, patches)
        require_within(approved, plan)
        plan = _on_trial(snapshot, plan, seconds)
        run.see(snapshot)
        await stage(run, plan.stages, proposal.new.cluster)
        on_record = unfinished(snapshot) or (plan.hops and not revision.is_empty)
        if not plan.hops:
            await restore_balancer(access, limits)
        async with recorded(run, revision if on_record else None):
            for hop in plan.hops:
                try:
                    await run_steps(run, hop.steps)
                except PausedError:
                    raise
                except KubehopError as error:
                    steps = undo(snapshot, hop, run.finished, proposal.digests)
                    await _take_back(run, steps, error)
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


def _on_trial(snapshot: Snapshot, plan: Plan, seconds: int) -> Plan:
    if not seconds or not plan.hops:
        return plan
    _require_readable_afterwards(snapshot)
    [hop] = plan.hops
    first, *rest = hop.steps
    if isinstance(first, Swap):
        first = replace(first, trial=seconds)
    elif isinstance(first, Roll) and first.swap:
        first = replace(first, swap=replace(first.swap, trial=seconds))
    else:
        raise InputError("--try needs a change to a node's files. Leave it out for this one.")
    return replace(plan, hops=(replace(hop, steps=(first, *rest)),))


def _require_readable_afterwards(snapshot: Snapshot) -> None:
    """A node that goes back from its trial must be able to read what it wrote meanwhile."""
    for name, keys in snapshot.encryption.nodes.items() if snapshot.encryption else ():
        for resource in {*keys.now, *keys.after}:
            if (key := keys_for(keys.after, resource)[0]) not in keys_for(keys.now, resource):
                raise RefusedError(
                    f"On trial, {name} would write {resource} with {key}, and could not read them "
                    "after going back. Leave out --try, or first add that key in second place."
                )
