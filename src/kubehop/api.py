"""The public Python API. Each function runs its own event loop, and raises only KubehopError."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from kubehop.diff.redact.vault import open_vault
from kubehop.files.patches import read_patches
from kubehop.files.saved import load_snapshot
from kubehop.goals.adopt.goal import find_drift
from kubehop.goals.upgrade.goal import upgrade
from kubehop.goals.upgrade.planning import observe_and_plan, plan_offline
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.model.status import Drift, Status
from kubehop.observe.connection import Connection, opened
from kubehop.queries.status import find_status


def get_status(connection: Connection) -> Status:
    """What runs on each node."""

    async def work() -> Status:
        open_vault()
        async with opened(connection) as access:
            return await find_status(access)

    return asyncio.run(work())


def get_drift(connection: Connection, *, patches: Path | None = None) -> Drift:
    """The hand edits."""

    async def work() -> Drift:
        open_vault()
        async with opened(connection) as access:
            return await find_drift(access, read_patches(patches))

    return asyncio.run(work())


def plan_upgrade(
    source: Connection | Path, request: Request, *, patches: Path | None = None
) -> Plan:
    """The plan for a cluster, or for a saved snapshot. Its steps hold unredacted files."""

    async def work() -> Plan:
        open_vault()
        if isinstance(source, Path):
            return await plan_offline(load_snapshot(source), request)
        async with opened(source) as access:
            return (await observe_and_plan(access, request, read_patches(patches)))[1]

    return asyncio.run(work())


def apply_upgrade(
    connection: Connection,
    request: Request,
    *,
    approve: Callable[[Plan], bool],
    patches: Path | None = None,
    limits: Limits = Limits(),  # noqa: B008 (it is frozen)
    listener: Listener = ignore,
) -> Plan:
    """Plan, ask `approve`, and upgrade. Returns the plan that was approved."""

    async def ask(plan: Plan) -> bool:
        return await asyncio.to_thread(approve, plan)

    async def work() -> Plan:
        open_vault()
        async with opened(connection, listener) as access:
            return await upgrade(access, request, read_patches(patches, listener), limits, ask)

    return asyncio.run(work())
