"""Free the Leases of controllers that a job has stopped, so that no successor waits 15 s."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress

from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import CONTROLLER_MANAGER, SCHEDULER
from kubehop.steps.context import Run

_ONCE_STOPPED = ("laid ", "awaiting ", "rebooting")
"""A job writes these into its journal only after the old processes have ended."""


@asynccontextmanager
async def freeing_leases(
    run: Run, node: Node, parts: Collection[str]
) -> AsyncIterator[Callable[[str], None]]:
    """Surround a job that restarts these static pods. Pass it each line of the job's journal."""
    holders = await _holders_on(run, node, parts)
    stopped = asyncio.Event()

    async def free() -> None:
        await stopped.wait()
        await _free(run, holders)

    freeing = asyncio.create_task(free())
    try:
        yield lambda line: stopped.set() if line.startswith(_ONCE_STOPPED) else None
    finally:
        freeing.cancel()
    if stopped.is_set():  # The only API server was away until now.
        await _free(run, holders)


async def _holders_on(run: Run, node: Node, parts: Collection[str]) -> dict[str, str]:
    """By Lease, the identity of the node's process that holds it. That is HOSTNAME_UUID."""
    hostnames = [each.machine.hostname if each.machine else "" for each in run.control_planes]
    own = node.machine.hostname if node.machine else ""
    if "" in hostnames or hostnames.count(own) != 1:  # The leader might live on another node.
        return {}
    holders: dict[str, str] = {}
    for part in (each for each in (CONTROLLER_MANAGER, SCHEDULER) if each in parts):
        with suppress(RefusedError):
            lease = await run.access.api.briefly().find(layout.api_path(f"lease/{part}")) or {}
            holder = str(lease.get("spec", {}).get("holderIdentity"))
            holders |= {part: holder} if holder.rpartition("_")[0] == own else {}
    return holders


async def _free(run: Run, holders: dict[str, str]) -> None:
    """Do as a leader does that steps down. If that fails, the Lease runs out as it always has."""
    api = run.access.api.briefly()
    for part, holder in list(holders.items()):
        with suppress(RefusedError):
            lease = await api.get(path := layout.api_path(f"lease/{part}"))
            if lease["spec"].get("holderIdentity") == holder:
                lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
                await api.replace(path, lease)  # Its resourceVersion protects a successor.
            del holders[part]
