"""Roll one kubelet: drain, upkeep, swap, uncordon, between the operator's hooks."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubehop.errors import KubehopError, RefusedError
from kubehop.host.job import Inputs
from kubehop.kube.node_state import require_state
from kubehop.kube.nodes import list_nodes
from kubehop.model.planning.steps import Roll
from kubehop.plan.estimate import drain_of, piece_of
from kubehop.steps.confirm import run_kubeadm
from kubehop.steps.context import Run
from kubehop.steps.precautions.controllers import await_controllers
from kubehop.steps.precautions.hooks import around_node, while_drained
from kubehop.steps.swaps.runtime import stage_runtime
from kubehop.steps.swaps.swap import swap
from kubehop.steps.swaps.upkeep import keep_up
from kubehop.steps.times import timed
from kubehop.steps.workers.autoscalers import no_scale_down
from kubehop.steps.workers.cordon import cordon, uncordon
from kubehop.steps.workers.drain import drain
from kubehop.steps.workers.volumes import await_detached

_READY_SECONDS = 240

AfterDrain = Callable[[], Awaitable[None]]
"""Waits for the node's turn to restart. It raises if that will not come."""


async def roll(run: Run, step: Roll, after_drain: AfterDrain | None = None) -> None:
    async with no_scale_down(run.access, run.nodes[step.node]), around_node(run, step):
        await _roll(run, step, after_drain)


async def _roll(run: Run, step: Roll, after_drain: AfterDrain | None) -> None:
    if step.kubeadm:
        with timed(run, piece_of(step.kubeadm)):
            await run_kubeadm(run, step.kubeadm)
    staged: Inputs = {}
    if step.upkeep and step.upkeep.runtime:
        staged = await stage_runtime(run, run.nodes[step.node], step.upkeep.runtime)
    if step.drain:
        await await_controllers(run, step.node)
    try:
        if step.drain:
            with timed(run, drain_of(step.node, run.pace)):
                await cordon(run, step.node)
                await drain(run, step.node)
                await await_detached(run, step.node)
            await while_drained(run, step)
        if after_drain:
            await after_drain()
        if step.upkeep:
            with timed(run, piece_of(step.upkeep)):
                await keep_up(run, step, staged)
        if step.swap:
            await swap(run, step.swap, keeps_budgets=not step.drain)
        await _await_ready(run, step.node)
    except KubehopError:
        await _leave(run, step)
        raise
    uncordoned = step.uncordon and await uncordon(run, step.node)
    if step.drain or uncordoned:
        run.ledger.start(step.node, step).finish()
        state = "uncordoned" if uncordoned else "still cordoned"
        run.reached(step.node, f"kubelet {run.nodes[step.node].kubelet} is Ready, {state}")


async def _await_ready(run: Run, name: str) -> None:
    async def pending() -> str | None:
        if await _is_ready(run, name):
            return None
        await require_state(run.access.api, name)
        return "the Node to be Ready"

    await run.wait(name, pending, _READY_SECONDS)


async def _is_ready(run: Run, name: str) -> bool:
    return any(node.ready for node in await list_nodes(run.access.api, name))


async def _leave(run: Run, step: Roll) -> None:
    """After a failure, uncordon a healthy node. One that is not healthy stays cordoned."""
    if not step.drain or not step.uncordon:
        return
    state = run.ledger.states.get(step.node, "kubelet unchanged")
    with suppress(RefusedError):
        if step.node not in run.ledger.unsound and await _is_ready(run, step.node):
            await uncordon(run, step.node)
            run.ledger.note(step.node, f"{state}; uncordoned")
            return
    run.ledger.start(step.node, step).fail()
    run.ledger.note(step.node, f"{state}; left cordoned, as it is not known to be healthy")
