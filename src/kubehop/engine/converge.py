"""The one loop: wait for a turn, plan, ask, lock, run a stage, and plan again until it is done."""

import dataclasses
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Generic

from msgspec.structs import replace

from kubehop.checks.waivers import waived_in_run, with_waivers
from kubehop.engine.approval import require_unblocked, require_within
from kubehop.engine.checkpoint import checkpointed, mark_finished, read_checkpoint
from kubehop.engine.goal import Goal, P, Planned
from kubehop.engine.interrupt import Interrupt
from kubehop.engine.lock import require_unlocked
from kubehop.engine.runner import prepare, run_steps
from kubehop.engine.running import running
from kubehop.engine.turn import await_turn, join_jobs, tidy_up, undo_leftovers
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.ledger import Ledger
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Hop
from kubehop.model.records import Checkpoint
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.plan.approval import unapproved
from kubehop.plan.stages import with_backup
from kubehop.plan.way_in import with_way_in_warnings
from kubehop.steps.context import Keeps, Run
from kubehop.steps.repairs import finish_repairs
from kubehop.steps.times import store_times
from kubehop.steps.workers.deleted import deleted_among
from kubehop.steps.workers.rollout import require_labels

Approve = Callable[[P], Awaitable[bool]]


@dataclasses.dataclass(frozen=True)
class Outcome(Generic[P]):
    """A goal that is reached: what was approved, and what was done for it."""

    approved: P
    ledger: Ledger


async def converge(
    access: Access,
    goal: Goal[P],
    approve: Approve[P],
    limits: Limits,
    interrupt: Interrupt | None = None,
    keeps: Keeps | None = None,
) -> Outcome[P]:
    """Bring the cluster to the goal. However it stops, the same call goes on from there."""
    approved = await approved_plan(access, goal, approve, limits)
    return await carry_out(access, goal, approved, limits, interrupt, keeps)


async def approved_plan(access: Access, goal: Goal[P], approve: Approve[P], limits: Limits) -> P:
    """Wait for a turn, plan, and ask. Refuses if something blocks or the answer is no."""
    planned = await plan_at_rest(access, goal, limits)
    require_unblocked(planned.plan.findings)
    if not await approve(planned):
        raise RefusedError("The plan was not approved.")
    return planned


async def plan_at_rest(access: Access, goal: Goal[P], limits: Limits) -> P:
    """Wait for a turn and for an earlier run's jobs, and plan. The plan may hold blockers."""
    if not (goal.works_without_api and access.transport.works_without_api):
        await await_turn(access)
    planned = await plan_for(access, goal, await observe_at_rest(access, goal), limits)
    if not planned.plan.blockers:
        require_labels(planned.snapshot.nodes, limits, access.pools)
    return planned


async def unasked(_: Planned) -> bool:
    """Approve any plan. For a goal that is harmless, or that was approved in another way."""
    return True


async def preview(access: Access, goal: Goal[P], limits: Limits) -> P:
    """Plan, and change nothing."""
    return await plan_for(access, goal, await goal.observe(access), limits)


async def observe_at_rest(access: Access, goal: Goal[P]) -> Snapshot:
    """Read the cluster once all that an earlier run has started has come to its end."""
    snapshot = await goal.observe(access)
    if goal.works_without_api and not snapshot.outage:
        await require_unlocked(access.api)
    joined = await join_jobs(access, snapshot.nodes, tolerate_stuck=goal.tolerates_stuck_jobs)
    # A control-plane node that was not read may still be running kubeadm.
    quiet = all(node.machine for node in snapshot.control_planes)
    repaired = quiet and snapshot.takes_writes and await finish_repairs(access)
    return await goal.observe(access) if joined or repaired else snapshot


async def carry_out(
    access: Access,
    goal: Goal[P],
    approved: P,
    limits: Limits,
    interrupt: Interrupt | None = None,
    keeps: Keeps | None = None,
) -> Outcome[P]:
    """Take the lock, plan again, and run whatever stays within the approved plan."""
    before = approved.snapshot
    if not approved.has_work and not await _checkpoint(access, goal, before):
        if before.takes_writes:
            await tidy_up(access, limits)
        return Outcome(approved, Ledger())

    goal = goal.pinned(approved)
    access.given_up.update(before.unreached, (n.name for n in before.nodes if n.unreadable))
    run = Run(access, approved.snapshot, limits, waived_in_run(approved.plan), keeps=keeps)
    async with running(run, goal.purpose, interrupt):
        planned = await _plan_again(run, goal)
        require_within(approved.plan, planned.plan)
        if planned.snapshot.takes_writes:
            await run.take_lock()
            await undo_leftovers(run.access, limits, planned.plan.steps)
        await prepare(run, planned)
        async with checkpointed(run, goal, planned), goal.recording(run, planned):
            await _run_stages(run, goal, approved, planned)
        if late := listed(sorted(run.ledger.latecomers)):
            raise PausedError(f"All is upgraded but {late}, which joined after the approval.")
    return Outcome(approved, run.ledger)


async def _run_stages(run: Run, goal: Goal[P], approved: P, planned: P) -> None:
    """Run the first stage of each plan. Later stages are forecasts, and are planned again."""
    finished: set[str] = set()
    while planned.plan.hops:
        stage, *later = planned.plan.hops
        await _run_stage(run, goal, planned, stage)
        finished.add(stage.title)
        await mark_finished(run.access.api, goal, planned, stage)
        if not later and not (planned.verifies and stage.changes_something):
            return
        run.counter.enter("verify")
        planned = await _plan_again(run, goal, is_final=not later)
        _require_done(finished, planned.plan.hops)
        planned = _without(finished, planned)
        require_unblocked(planned.plan.findings)
        if news := unapproved(approved.plan, planned.plan):
            raise PausedError("\n".join(["The plan now differs from the approved one:", *news]))
        run.counter.expect(planned.plan.steps, run.pace)


async def _run_stage(run: Run, goal: Goal[P], planned: P, stage: Hop) -> None:
    try:
        await run_steps(run, stage.steps, partial(goal.perform, planned))
    except PausedError:
        await store_times(run)
        raise
    except KubehopError as error:
        await _take_back(run, goal, planned, error)
        raise
    await store_times(run)


async def _take_back(run: Run, goal: Goal[P], planned: P, cause: KubehopError) -> None:
    """Undo a failed stage, unless its effect is unknown. No window, gate or interrupt delays it."""
    steps = goal.undo(planned, run.ledger.finished)
    if not steps or run.ledger.unsound:
        return
    run.access.warn("", "taking the change back everywhere")
    run.limits = dataclasses.replace(run.limits, until=None, windows=(), gates=())
    run.stop_reason = ""
    run.counter.expect(steps, run.pace)
    try:
        await run_steps(run, steps, partial(goal.perform, planned))
    except KubehopError as error:
        raise RefusedError(f"{cause}\nTaking it back failed too: {error}") from None
    run.ledger.revert_all()
    cause.args = (f"{cause}\nAll that this run had changed was taken back.",)


async def plan_for(access: Access, goal: Goal[P], snapshot: Snapshot, limits: Limits) -> P:
    """Return the goal's plan, with a backup and without the stages that are finished."""
    checkpoint = await _checkpoint(access, goal, snapshot)
    planned = await goal.plan(access, snapshot, checkpoint)
    planned = _without(checkpoint.finished if checkpoint else (), planned)
    plan = replace(planned.plan, goal=goal.name)
    if limits.backup and not goal.plans_own_backups:
        plan = with_backup(planned.snapshot, plan)
    if not access.transport.works_without_api:
        plan = with_way_in_warnings(plan, len(planned.snapshot.control_planes))
    return dataclasses.replace(planned, plan=plan)


async def _plan_again(run: Run, goal: Goal[P], is_final: bool = False) -> P:
    """Plan from a new snapshot. A worker that is deleted while it is read blocks nothing."""
    while True:
        access = run.access.knowing(run.just_verified) if is_final else run.access
        snapshot = goal.in_run(run, await goal.observe(access))
        run.see(snapshot)
        if await deleted_among(run, (node.name for node in snapshot.nodes if node.unreadable)):
            continue
        try:
            planned = await plan_for(run.access, goal, snapshot, run.limits)
        except RefusedError:
            if await deleted_among(run, run.nodes):
                continue
            raise
        run.see(planned.snapshot)
        planned = dataclasses.replace(planned, plan=with_waivers(planned.plan, run.waives))
        blocked = {each.subject for each in planned.plan.findings if each.severity == "blocker"}
        if not await deleted_among(run, blocked & run.nodes.keys()):
            return planned


async def _checkpoint(access: Access, goal: Goal[P], snapshot: Snapshot) -> Checkpoint | None:
    return await read_checkpoint(access.api, goal) if snapshot.takes_writes else None


def _without(finished: Collection[str], planned: P) -> P:
    left = tuple(stage for stage in planned.plan.hops if stage.title not in finished)
    return dataclasses.replace(planned, plan=replace(planned.plan, hops=left))


def _require_done(finished: Collection[str], stages: Collection[Hop]) -> None:
    """Fail if a stage that has run is planned again, since running it twice would not help."""
    for stage in stages:
        if stage.title in finished and stage.changes_something:
            left = ", ".join(diff.target for diff in stage.diffs) or "some steps"
            raise RefusedError(f"The stage {stage.title} has run, but is not done: {left}.")
