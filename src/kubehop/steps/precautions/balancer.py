"""The load-balancer hook. A mark on the Node lets a later run put back what a killed one took."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kubehop.errors import KubehopError, RefusedError
from kubehop.kube.nodes import list_nodes
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.observe.access import Access
from kubehop.steps.context import Run
from kubehop.steps.precautions.hooks import call, facts_of

MARK = "kubehop.io/out-of-balancer"


@asynccontextmanager
async def out_of_balancer(run: Run, name: str) -> AsyncIterator[None]:
    """Keep a node out of the load balancer while the block runs.

    The only API server stays in: kubehop itself could not reach the cluster without it.
    """
    if not run.limits.lb_hook or len(run.control_planes) < 2:
        yield
        return
    access, node, marked = run.access, run.nodes[name], run.snapshot.takes_writes
    if marked:
        await _mark(access, node, "1")
    try:
        await call_balancer(access, run.limits, node, "remove")
        yield
    except KubehopError:
        try:
            if node.name not in run.ledger.unsound:
                await _restore(access, run.limits, node, marked)
        except KubehopError as second:
            access.warn(node.name, str(second))
        raise
    await _restore(access, run.limits, node, marked)


async def restore_balancer(access: Access, limits: Limits) -> None:
    """Put back every node that a killed run has left out of the load balancer."""
    for node in await list_nodes(access.api) if limits.lb_hook else ():
        if node.control_plane:
            metadata = (await access.api.get(f"/api/v1/nodes/{node.name}"))["metadata"]
            if MARK in (metadata.get("annotations") or {}):
                await _restore(access, limits, node)


async def _restore(access: Access, limits: Limits, node: Node, marked: bool = True) -> None:
    await call_balancer(access, limits, node, "restore")
    if marked:
        await _mark(access, node, None)


async def _mark(access: Access, node: Node, value: str | None) -> None:
    marked = {"metadata": {"annotations": {MARK: value}}}
    await access.api.patch(f"/api/v1/nodes/{node.name}", marked)


async def call_balancer(access: Access, limits: Limits, node: Node, action: str) -> None:
    """Run the hook, if there is one. `action` is `remove` or `restore`."""
    if not limits.lb_hook:
        return
    access.working(node.name, f"running the load-balancer hook: {action}")
    facts = facts_of(node) | {"KUBEHOP_ACTION": action}
    if failure := await call(limits.lb_hook, facts, limits.hook_timeout):
        raise RefusedError(
            f"{node.name}: the load-balancer hook, asked to {action} it, {failure}\n"
            "Fix the hook, and see that the balancer has this node."
        )
