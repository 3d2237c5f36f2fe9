"""Converge on a declared cluster: up to four goals in a row, approved with one question."""

from collections.abc import AsyncIterator
from dataclasses import replace

from kubehop.engine.approval import PlanChangedError
from kubehop.engine.converge import (
    Approve,
    Outcome,
    approved_plan,
    carry_out,
    converge,
    plan_at_rest,
    unasked,
)
from kubehop.engine.goal import P
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.turn import tidy_up
from kubehop.errors import InputError, PartialError, PausedError, RefusedError
from kubehop.goals.reconcile.goal import PlannedReconcile, Reconcile
from kubehop.goals.reconcile.parts import Part, Parts
from kubehop.model.ledger import Ledger
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api


async def reconcile(
    access: Access,
    goal: Reconcile,
    approve: Approve[PlannedReconcile],
    interrupt: Interrupt | None = None,
) -> Outcome[PlannedReconcile]:
    """Bring the cluster to what is declared. A cluster that is as declared sees no write."""
    approved = await approved_plan(access, replace(goal, joins_jobs=True), approve, goal.limits)
    return await carry_out_parts(access, goal, approved, interrupt)


async def plan_parts(access: Access, goal: Reconcile) -> PlannedReconcile:
    """Wait for a turn and plan, for a caller that judges the plan by itself."""
    return await plan_at_rest(access, replace(goal, joins_jobs=True), goal.limits)


async def carry_out_parts(
    access: Access, goal: Reconcile, approved: PlannedReconcile, interrupt: Interrupt | None
) -> Outcome[PlannedReconcile]:
    if not approved.has_work:
        await tidy_up(access, goal.limits)

    ledger, done = Ledger(), []
    try:
        async for name, own in _in_order(access, goal, approved.parts, interrupt):
            done.append(name)
            ledger.extend(own)
    except PlanChangedError as error:
        raise PausedError(str(error)) from None
    except (InputError, RefusedError) as error:
        if not done:
            raise
        raise PartialError(f"{error}\nThese stages were done before: {', '.join(done)}.") from error
    return Outcome(approved, ledger)


async def _in_order(
    access: Access, goal: Reconcile, parts: Parts, interrupt: Interrupt | None
) -> AsyncIterator[tuple[str, Ledger]]:
    """Run the parts, and yield the name and the ledger of each one that is done."""

    async def run(part: Part[P]) -> Ledger:
        return (await carry_out(access, part.goal, part.planned, goal.limits, interrupt)).ledger

    waiting = None
    if parts.skips:
        yield "the stored skips", await run(parts.skips)
    if parts.before:
        yield "the settings", await run(parts.before)
    if parts.upgrade:
        try:
            ledger = await run(parts.upgrade)
        except PausedError as error:
            target = parts.upgrade.planned.plan.request.target
            if not parts.after or not await _control_plane_runs(access, target):
                raise
            waiting, ledger = error, Ledger()  # For workers, which need not hold up the settings.
        yield "the upgrade", ledger
    if parts.after:
        outcome = await converge(access, goal.settings_goal(), unasked, goal.limits, interrupt)
        yield "the last settings", outcome.ledger
    if waiting:
        raise waiting


async def _control_plane_runs(access: Access, version: Version) -> bool:
    listed = await read_api(access.api)
    return {listed.stored_version, *(node.kubelet for node in listed.control_planes)} == {version}
