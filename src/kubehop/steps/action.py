"""A step that a goal carries out itself, with the care that the engine gives to every step."""

from collections.abc import Awaitable, Callable

from kubehop.errors import KubehopError, PausedError
from kubehop.model.planning.steps import Action
from kubehop.steps.context import Run
from kubehop.steps.precautions.balancer import out_of_balancer
from kubehop.steps.precautions.health import await_healthy, hand_over_leadership

Perform = Callable[[Run, Action], Awaitable[str]]


async def act(run: Run, step: Action, perform: Perform) -> None:
    """Run an action. One that disrupts a node gets the precautions of a swap."""
    if not step.disrupts:
        await _carry_out(run, step, perform)
        return
    await await_healthy(run, step.node)
    await hand_over_leadership(run, run.nodes[step.node])
    async with out_of_balancer(run, step.node):
        await _carry_out(run, step, perform)


async def _carry_out(run: Run, step: Action, perform: Perform) -> None:
    subject = step.node or step.name
    await run.require_lock()
    run.access.working(subject, step.description)
    entry = run.ledger.start(subject, step)
    try:
        result = await perform(run, step)
        if step.disrupts:
            await await_healthy(run, subject, fresh=True)
    except PausedError:
        entry.finish()
        raise
    except KubehopError:
        entry.fail()
        run.ledger.note(subject, f"failed: {step.description}")
        raise
    entry.finish()
    run.reached(subject, result)
