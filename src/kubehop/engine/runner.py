"""The one runner: it does what a plan's steps say, in order."""

from collections.abc import Iterable
from typing import assert_never

from kubehop.engine.approval import require_unblocked
from kubehop.engine.goal import Planned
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
from kubehop.steps.workers.replace import await_replacement
from kubehop.steps.workers.roll import roll
from kubehop.steps.workers.rollout import CanariesDoneError, roll_workers


async def prepare(run: Run, planned: Planned) -> None:
    """Do what comes before the first stage and disturbs nothing: staging, checks, a backup."""
    plan = planned.plan
    backups = [plan.backup] if plan.backup else []
    run.counter.expect([*plan.stages[:1], *backups, *plan.steps])
    if plan.stages:
        run.counter.begin(plan.stages[0])
        await stage(run, plan.stages, planned.images_from)
    require_unblocked(await ask_staged_programs(run, planned.snapshot, plan.hops))
    await run_steps(run, backups)


async def run_steps(run: Run, steps: Iterable[Step], perform: Perform | None = None) -> None:
    """Run each step once the gates are open and there is time for it."""
    for step in steps:
        if isinstance(step, Roll) or disturbs_control_plane(step):
            await await_gates(run)
        require_time(run, step)
        run.counter.begin(step)
        match step:
            case Backup():
                await back_up(run, step)
            case Swap():
                await swap(run, step)
            case Confirm():
                await confirm(run, step)
            case Update():
                await update(run, step)
            case SwitchAddons():
                await switch_addons(run, step)
            case Roll():
                await roll(run, step)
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
