"""The one runner: it does what a plan's steps say, in order."""

from collections.abc import Iterable
from typing import assert_never

from kubehop.apply.backup import back_up
from kubehop.apply.balancer import restore_balancer
from kubehop.apply.confirm import confirm
from kubehop.apply.context import Run
from kubehop.apply.deadline import require_time
from kubehop.apply.gates import await_gates
from kubehop.apply.objects import switch_addons, update
from kubehop.apply.replace import await_replacement
from kubehop.apply.roll import roll
from kubehop.apply.swap import swap
from kubehop.apply.workers import CanariesDoneError, roll_workers
from kubehop.model.steps import (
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
