"""Change etcd's members. It refuses for some seconds after any member has come or gone."""

from collections.abc import Awaitable, Callable, Sequence

from kubehop.etcd.client import EtcdClient
from kubehop.host.transport import CommandError, last_lines
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.snapshot import Node
from kubehop.observe.nodes import etcd_clients
from kubehop.steps.context import Run

_SECONDS = 600  # A learner has to receive the whole database.


async def change_members(
    run: Run,
    through: Node,
    purpose: str,
    is_done: Callable[[Sequence[EtcdPeer]], bool],
    request: Callable[[EtcdClient], Awaitable[None]],
) -> Sequence[EtcdPeer]:
    """Repeat a request to one node's member until the members show it, and return them."""
    [client] = etcd_clients(run.access.host(through), through)
    members: Sequence[EtcdPeer] = ()
    told = False

    async def pending() -> str | None:
        nonlocal members, told
        try:
            if is_done(members := await client.peers()):
                return None
            await run.require_lock()
            await request(client)
        except CommandError as error:
            if not told:
                run.access.working(through.name, f"etcd says: {last_lines(error.result.stderr, 1)}")
            told = True
        return f"etcd {purpose}"

    await run.wait(through.name, pending, _SECONDS)
    return members
