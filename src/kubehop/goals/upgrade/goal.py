"""Upgrade: plan, apply one hop, and plan again until nothing is left."""

from collections.abc import Mapping

from kubehop.engine.execute import (
    Approve,
    await_turn,
    join_jobs,
    require_unblocked,
    require_within,
    running,
)
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import require_unlocked
from kubehop.engine.runner import run_steps
from kubehop.errors import PausedError, RefusedError
from kubehop.goals.upgrade.planning import observe_and_plan, observe_for
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.observe.access import Access
from kubehop.plan.approval import unapproved
from kubehop.steps.balancer import restore_balancer
from kubehop.steps.context import Run
from kubehop.steps.repairs import finish_repairs
from kubehop.steps.stage import stage
from kubehop.steps.workers.deferral import remove_outdated_deferrals
from kubehop.steps.workers.rollout import require_labels
from kubehop.steps.workers.taint import remove_taints


async def upgrade(
    access: Access,
    request: Request,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Approve,
    interrupt: Interrupt | None = None,
) -> Plan:
    """Returns the plan that was approved, which is empty if there was nothing to do."""
    await await_turn(access)
    seen = await observe_for(access, request)
    joined = await join_jobs(access, list(seen.nodes))
    await finish_repairs(access)
    snapshot, approved = await observe_and_plan(access, request, patches, None if joined else seen)
    require_unblocked(approved.findings)
    require_labels(snapshot.nodes, limits, access.pools)
    if not await approve(approved):
        raise RefusedError("The plan was not approved.")
    if approved.is_empty:
        await undo_leftovers(access, limits)
        return approved

    request = approved.request
    run = Run(access, snapshot, limits, request.waives)
    async with running(run, f"upgrade to {request.target}", interrupt):
        snapshot, plan = await observe_and_plan(access, request, patches)
        require_within(approved, plan)
        run.see(snapshot)
        await remove_taints(access)
        await stage(run, plan.stages)
        while plan.hops:
            hop, *later = plan.hops
            await run_steps(run, hop.steps)
            if not later and (not hop.changes_something or _skips_verify(plan)):
                break
            snapshot, plan = await observe_and_plan(access, request, patches)
            run.see(snapshot)
            if any(each.version <= hop.version and each.changes_something for each in plan.hops):
                left = ", ".join(diff.target for diff in plan.hops[0].diffs) or "some steps"
                raise RefusedError(f"The hop to {hop.version} has run, but is not done: {left}.")
            plan = plan.after(hop.version)
            require_unblocked(plan.findings)
            if news := unapproved(approved, plan):
                raise PausedError("\n".join(["The plan now differs from the approved one:", *news]))
    return approved


async def undo_leftovers(access: Access, limits: Limits) -> None:
    """Undo what a killed run left, which no plan shows."""
    await require_unlocked(access.api)  # A live run's taints and marks are no leftovers.
    await remove_taints(access)
    await remove_outdated_deferrals(access.api)
    await restore_balancer(access, limits)


def _skips_verify(plan: Plan) -> bool:
    return any(each.phase == "verify" for each in plan.skipped)
