"""What every function of the API does around its work."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kubehop.api.arguments import answer_of, checked
from kubehop.diff.redact.vault import open_vault
from kubehop.engine.converge import converge
from kubehop.engine.goal import Goal, P, Planned
from kubehop.errors import InputError
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.observe.access import Access
from kubehop.observe.connection import Connection, opened

T = TypeVar("T")
Approve = Callable[[Plan], bool]
DEFAULT_LIMITS = Limits()


def on_cluster(
    connection: Connection, work: Callable[[Access], Awaitable[T]], listener: Listener = ignore
) -> T:
    """Open the cluster, and do the work there."""

    async def main() -> T:
        async with opened(checked(connection), listener) as access:
            return await work(access)

    return in_own_loop(main)


def in_own_loop(work: Callable[[], Awaitable[T]]) -> T:
    """Do the work in a new event loop, with a vault of secrets of its own."""

    async def main() -> T:
        open_vault()
        return await work()

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise InputError("kubehop runs its own event loop. Call it with `asyncio.to_thread`.")
    return asyncio.run(main())


async def reach(access: Access, goal: Goal[P], approve: Approve, limits: Limits) -> Plan:
    """Converge on a goal, and return the plan that was approved. `approve` may block."""

    async def ask(planned: Planned) -> bool:
        return await asyncio.to_thread(answer_of, approve, planned.plan)

    return (await converge(access, goal, ask, checked(limits))).approved.plan
