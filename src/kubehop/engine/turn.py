"""Taking over from earlier runs: their lock, their jobs on the nodes, and what they left behind."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from kubehop.concurrently import concurrently
from kubehop.engine.lock import remove_abandoned, require_unlocked
from kubehop.errors import PartialError, RefusedError, UnreachableError
from kubehop.host.job import follow_job, retry_job
from kubehop.host.transport import Host, last_lines
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Roll, Step, unfold
from kubehop.observe.access import Access
from kubehop.steps.precautions.balancer import restore_balancer
from kubehop.steps.precautions.hooks import call_owed_hooks
from kubehop.steps.swaps import upkeep
from kubehop.steps.workers.autoscalers import allow_scale_down
from kubehop.steps.workers.deferral import remove_outdated_deferrals
from kubehop.steps.workers.taint import remove_taints


async def await_turn(access: Access) -> None:
    """Refuse if another run lives. Wait if a dead one left the only API server in a swap."""
    try:
        await require_unlocked(access.api)
    except UnreachableError:
        if not access.transport.works_without_api:
            raise
        # With no API to list the nodes, its own address is the one lead.
        address = urlsplit(access.api.server).hostname or ""
        host = access.transport.host(access.transport.local_node or address, address)
        if not await _has_job(host):
            raise
        access.working(host.name, "the API is away: waiting for an earlier run's job")
        await _follow(access, host)
        await require_unlocked(access.api)


async def join_jobs(access: Access, nodes: Iterable[Node], *, tolerate_stuck: bool = False) -> bool:
    """Finish the jobs that an earlier run left running or stuck. Returns whether there was any."""

    async def join(node: Node) -> None:
        assert node.machine
        access.working(node.name, "waiting for an earlier run's job")
        host = access.host(node)
        if node.machine.stuck:  # A job that still runs may be rebooting the node by now.
            await retry_job(host)
        patience = upkeep.BOOT_SECONDS if node.machine.job == upkeep.JOB_TITLE else None
        await _follow(access, host, tolerate_stuck, patience)

    busy = [node for node in nodes if node.machine and (node.machine.job or node.machine.stuck)]
    return bool(await concurrently(map(join, busy)))


async def tidy_up(access: Access, limits: Limits) -> None:
    """Undo leftovers without taking the lock, for a run that has nothing else to do."""
    await remove_abandoned(access.api)  # It refuses for a live run, whose marks are no leftovers.
    await undo_leftovers(access, limits)


async def undo_leftovers(access: Access, limits: Limits, coming: Iterable[Step] = ()) -> None:
    """Remove the taints and marks that a killed run has left. No plan shows them.

    `coming` holds the steps that this run is about to take.
    """
    await remove_taints(access)
    await allow_scale_down(access)
    await remove_outdated_deferrals(access.api)
    await restore_balancer(access, limits)
    to_roll = {step.node for step in unfold(coming) if isinstance(step, Roll)}
    await call_owed_hooks(access, limits, to_roll)


async def _follow(
    access: Access, host: Host, tolerate_stuck: bool = False, patience: float | None = None
) -> None:
    outcome = await follow_job(host, lambda _: None, patience=patience)
    if outcome.end == "stuck" and not tolerate_stuck:
        raise PartialError(
            f"{host.name}: an earlier run's job cannot bring the node back.\n"
            f"{last_lines(outcome.report, 16)}\nFix the cause, and run the same command again."
        )
    if outcome.end not in ("new", "ok"):
        access.warn(host.name, f"an earlier run's job ended as {outcome.end!r}")


async def _has_job(host: Host) -> bool:
    try:
        return await retry_job(host)
    except RefusedError:
        return False
