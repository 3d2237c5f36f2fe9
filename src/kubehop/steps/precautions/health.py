"""The control plane's health during a run, as each API server and etcd member tells it."""

import asyncio
import math
from collections.abc import Iterable

from kubehop.checks.health import control_plane_problems
from kubehop.concurrently import concurrently
from kubehop.model.cluster.snapshot import Node
from kubehop.observe.nodes import etcd_clients, probe, probe_briefly
from kubehop.steps.context import Run

_HEALTH_SECONDS = 90
_FRESH_SECONDS = 1.5
"""The answers that end one swap may start the next."""


async def await_healthy(run: Run, subject: str, *, fresh: bool = False) -> None:
    """Wait until any one control-plane node can be stopped. `fresh` trusts no earlier answer."""
    if fresh:
        run.probed = -math.inf

    async def pending() -> str | None:
        if asyncio.get_running_loop().time() - run.probed > _FRESH_SECONDS:
            await probe_around(run, subject)
        if run.snapshot.etcd_is_full:  # Nothing is healthy until the run has mended that.
            silent = (n for n in run.control_planes if not all(m.serves_reads for m in n.etcd))
            return next((f"etcd on {node.name}" for node in silent), None)
        problems = control_plane_problems(run.control_planes)
        return f"{problems[0].subject} ({problems[0].message})" if problems else None

    await run.wait(subject, pending, _HEALTH_SECONDS)


async def probe_again(run: Run, nodes: Iterable[Node]) -> None:
    """Ask these nodes' API servers and etcd members, and keep the answers in the run."""
    _keep(run, await concurrently(probe(run.access.host(node), node) for node in nodes))


async def probe_around(run: Run, in_hand: str) -> None:
    """Probe the node in hand, or else the first, and the rest of the control plane briefly."""
    first, *others = sorted(run.control_planes, key=lambda node: node.name != in_hand)
    host = run.access.host
    probed = await concurrently(
        [probe(host(first), first), *(probe_briefly(host(node), node) for node in others)]
    )
    _keep(run, probed)
    if len({member.peers for node in probed for member in node.etcd if not member.problem}) > 1:
        await probe_again(run, others)  # etcd's members have changed.


def _keep(run: Run, probed: list[Node]) -> None:
    run.nodes |= {node.name: node for node in probed}
    if len(probed) == len(run.control_planes):
        run.probed = asyncio.get_running_loop().time()


async def hand_over_leadership(run: Run, node: Node) -> None:
    """Move etcd's leadership off the node. An election would stall every write for a second."""
    others = [m for each in run.control_planes if each.name != node.name for m in each.etcd]
    if others and node.etcd[0].leader:
        await run.require_lock()
        run.access.working(node.name, "handing over etcd's leadership")
        await etcd_clients(run.access.host(node), node)[0].hand_over(others[0].id)
