"""The one runner: it does what a plan's steps say, in order but for `scheduling/overlap.py`."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import assert_never

from kubehop.concurrently import concurrently
from kubehop.engine.approval import require_unblocked
from kubehop.engine.goal import Planned
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.model.planning.steps import (
    Action,
    Backup,
    Confirm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
    disturbs_control_plane,
)
from kubehop.plan.estimate import piece_of
from kubehop.scheduling.overlap import Overlap, overlap_of
from kubehop.steps.action import Perform, act
from kubehop.steps.confirm import confirm
from kubehop.steps.context import Run
from kubehop.steps.objects import switch_addons, update
from kubehop.steps.precautions.deadline import require_time
from kubehop.steps.precautions.gates import await_gates
from kubehop.steps.preparation.backup import back_up
from kubehop.steps.preparation.dry_starts import ask_staged_programs
from kubehop.steps.preparation.stage import stage
from kubehop.steps.swaps.runtime import try_runtimes
from kubehop.steps.swaps.swap import swap
from kubehop.steps.times import timed
from kubehop.steps.workers.deleted import deleted_among, unless_deleted
from kubehop.steps.workers.replace import await_replacement
from kubehop.steps.workers.roll import AfterDrain, roll
from kubehop.steps.workers.rollout import CanariesDoneError, roll_workers

_STOPPED = "So the steps beside it have stopped too."


async def prepare(run: Run, planned: Planned) -> None:
    """Do what comes before the first stage and disturbs nothing: staging, checks, a backup."""
    plan = planned.plan
    backups = [plan.backup] if plan.backup else []
    run.counter.expect([*plan.stages[:1], *backups, *plan.steps], run.pace)
    if plan.stages:
        run.counter.begin(plan.stages[0])
        await _stage(run, planned)
    require_unblocked(await ask_staged_programs(run, planned.snapshot, plan.hops))
    await try_runtimes(run, plan.hops)
    await run_steps(run, backups)


async def _stage(run: Run, planned: Planned) -> None:
    """Stage on all nodes. If that fails and a worker has been deleted, go on without it."""
    while True:
        stages = [each for each in planned.plan.stages if each.node not in run.ledger.deleted]
        try:
            return await stage(run, stages, planned.images_from)
        except RefusedError:
            if not await deleted_among(run, {each.node for each in stages}):
                raise


async def run_steps(run: Run, steps: Iterable[Step], perform: Perform | None = None) -> None:
    """Run each step once the gates are open and there is time for it."""
    left = list(steps)
    while left:
        if overlap := overlap_of(left, run.nodes, run.snapshot.surroundings, run.limits):
            del left[: len(overlap.ahead) + 1]
            await _side_by_side(run, overlap)
        elif not await _run_step(run, step := left.pop(0), perform) and isinstance(step, Roll):
            left = _with_another_first(step, left)


async def _side_by_side(run: Run, overlap: Overlap) -> None:
    """Run both sides. When one cannot go on, the other ends with its step in hand."""
    ahead_is_done = asyncio.Event()

    async def its_turn() -> None:
        await ahead_is_done.wait()
        require_time(run, overlap.beside)

    async def ahead() -> None:
        try:
            for step in overlap.ahead:
                await _run_step(run, step)
        except KubehopError:
            run.stop(run.stop_reason or _STOPPED)
            raise
        finally:
            run.overlaps = False
            ahead_is_done.set()

    async def beside() -> None:
        try:
            await _run_step(run, overlap.beside, after_drain=its_turn)
        except KubehopError as error:
            if not isinstance(error, PausedError):  # A deferred worker holds up nothing else.
                run.stop(run.stop_reason or _STOPPED)
            raise

    run.overlaps = True
    await concurrently([ahead(), beside()])


async def _run_step(
    run: Run, step: Step, perform: Perform | None = None, after_drain: AfterDrain | None = None
) -> bool:
    """Returns False if its worker has been deleted."""
    if isinstance(step, Roll) or disturbs_control_plane(step):
        await await_gates(run)
    require_time(run, step)
    run.counter.begin(step)
    match step:
        case Backup():
            with timed(run, piece_of(step)):
                await back_up(run, step)
        case Swap():
            await unless_deleted(run, step.node, partial(swap, run, step))
        case Confirm():
            with timed(run, piece_of(step)):
                await confirm(run, step)
        case Update():
            with timed(run, piece_of(step)):
                await update(run, step)
        case SwitchAddons():
            await switch_addons(run, step)
        case Roll():
            return await unless_deleted(run, step.node, partial(roll, run, step, after_drain))
        case Workers():
            await roll_workers(run, step)
        case Replace() if run.limits.only_canaries:
            raise CanariesDoneError(f"The external pool {step.pool.name} is replaced whole.")
        case Replace():
            await await_replacement(run, step)
        case Action():
            assert perform, "only a goal's stages hold actions"
            await act(run, step, perform)
        case _:
            assert_never(step)
    return True


def _with_another_first(skipped: Roll, later: list[Step]) -> list[Step]:
    """Move the next worker to the front. The deleted one was to prove the change for all."""
    if skipped.swap and skipped.swap.trial:
        raise PausedError(f"{skipped.node} was to try the change, and has been deleted.")
    for index, step in enumerate(later):
        if isinstance(step, Workers) and step.rolls:
            rest = [Workers(step.rolls[1:])] if step.rolls[1:] else []
            return [step.rolls[0], *later[:index], *rest, *later[index + 1 :]]
    return later
