"""Skip a worker that is deleted during a run, such as by an autoscaler."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from kubehop.concurrently import concurrently
from kubehop.errors import KubehopError, RefusedError
from kubehop.kube.node_state import read_state, read_states
from kubehop.steps.context import Run
from kubehop.steps.workers.drain import BlockedError

_POLL_SECONDS = 2


async def unless_deleted(run: Run, name: str, work: Callable[[], Awaitable[None]]) -> bool:
    """Do the work on a node, and return True. For a worker that is deleted, return False.

    Work that fails on such a worker is no failure.
    """
    if run.nodes[name].control_plane:
        await work()
        return True
    if await _is_deleted(run, name):
        return False
    try:
        await work()
    except KubehopError:
        with suppress(RefusedError):  # The first error says more.
            if await _is_deleted(run, name):
                return False
        raise
    return True


async def deleted_among(run: Run, names: Iterable[str]) -> set[str]:
    """Return the workers among these nodes that have been deleted, to explain a failure."""
    workers = [name for name in names if not run.nodes[name].control_plane]
    try:
        states = await read_states(run.access.api) if workers else {}
        suspects = [name for name in workers if name not in states or states[name].leaving]
        verdicts = await concurrently(_is_deleted(run, name) for name in suspects)
    except RefusedError:
        return set()
    return {name for name, deleted in zip(suspects, verdicts, strict=True) if deleted}


async def _is_deleted(run: Run, name: str) -> bool:
    """Whether the Node is gone. A deletion that has begun is waited for, as it may be given up."""
    clock, seconds = asyncio.get_running_loop().time, run.limits.drain_timeout
    deadline, announced = clock() + seconds, False
    while (state := await read_state(run.access.api, name)) and state.leaving:
        run.pause_if_asked()
        if clock() > deadline:
            raise BlockedError(
                f"{name} is being deleted, and is still there after {seconds:g} s. "
                "Look at its autoscaler and its finalizers, or raise --drain-timeout."
            )
        if not announced:
            run.access.working(name, "waiting for the Node, which is being deleted")
        announced = True
        await asyncio.sleep(_POLL_SECONDS)
    if not state and name not in run.ledger.deleted:
        run.ledger.write_off(name, "deleted during the run, and skipped")
        run.access.warn(name, "skipped, as its Node has been deleted")
    return not state
