"""The one runner: it does what a plan's steps say, in order."""

from collections.abc import Iterable
from functools import partial
from typing import assert_never

from kubehop.engine.approval import require_unblocked
from kubehop.engine.goal import Planned
from kubehop.errors import PausedError, RefusedError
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
from kubehop.steps.action import Perform, act
from kubehop.steps.backup import back_up
from kubehop.steps.confirm import confirm
from kubehop.steps.context import Run
from kubehop.steps.dry_starts import ask_staged_programs
from kubehop.steps.objects import switch_addons, update
from kubehop.steps.precautions.deadline import require_time
from kubehop.steps.precautions.gates import await_gates
from kubehop.steps.stage import stage
from kubehop.steps.swaps.swap import swap
from kubehop.steps.times import timed
from kubehop.steps.workers.deleted import deleted_among, unless_deleted
from kubehop.steps.workers.replace import await_replacement
from kubehop.steps.workers.roll import roll
from kubehop.steps.workers.rollout import CanariesDoneError, roll_workers


async def prepare(run: Run, planned: Planned) -> None:
    """Do what comes before the first stage and disturbs nothing: staging, checks, a backup."""
    plan = planned.plan
    backups = [plan.backup] if plan.backup else []
    run.counter.expect([*plan.stages[:1], *backups, *plan.steps], run.pace)
    if plan.stages:
        run.counter.begin(plan.stages[0])
        await _stage(run, planned)
    require_unblocked(await ask_staged_programs(run, planned.snapshot, plan.hops))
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
        step = left.pop(0)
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
                if not await unless_deleted(run, step.node, partial(roll, run, step)):
                    left = _with_another_first(step, left)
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


def _with_another_first(skipped: Roll, later: list[Step]) -> list[Step]:
    """Move the next worker to the front. The deleted one was to prove the change for all."""
    if skipped.swap and skipped.swap.trial:
        raise PausedError(f"{skipped.node} was to try the change, and has been deleted.")
    for index, step in enumerate(later):
        if isinstance(step, Workers) and step.rolls:
            rest = [Workers(step.rolls[1:])] if step.rolls[1:] else []
            return [step.rolls[0], *later[:index], *rest, *later[index + 1 :]]
    return later
