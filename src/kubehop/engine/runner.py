"""The one runner: it does what a plan's steps say, in order."""

from collections.abc import Iterable
from typing import assert_never

from kubehop.model.planning.steps import (
    Backup,
    Confirm,
    Replace,
    Roll,
    Step,
    Swap,
    SwitchAddons,
    Update,
    Workers,
)
from kubehop.steps.backup import back_up
from kubehop.steps.balancer import restore_balancer
from kubehop.steps.confirm import confirm
from kubehop.steps.context import Run
from kubehop.steps.deadline import require_time
from kubehop.steps.gates import await_gates
from kubehop.steps.objects import switch_addons, update
from kubehop.steps.swap import swap
from kubehop.steps.workers.replace import await_replacement
from kubehop.steps.workers.roll import roll
from kubehop.steps.workers.rollout import CanariesDoneError, roll_workers


async def run_steps(run: Run, steps: Iterable[Step]) -> None:
    await restore_balancer(run.access, run.limits)
    for step in steps:
        if isinstance(step, Roll) or (isinstance(step, Swap) and step.restart):
            await await_gates(run)
        require_time(run, step)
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
            case _:
                assert_never(step)
