"""Cordon and uncordon. A node that somebody else cordoned stays so."""

from kubehop.model.cluster.snapshot import CORDON_MARK, DEFERRED_MARK
from kubehop.steps.context import Run
from kubehop.steps.workers.deferral import unmark_deferred


async def cordon(run: Run, name: str) -> None:
    """Cordon a node and mark it in one write, so that any later run knows who cordoned it."""
    path = f"/api/v1/nodes/{name}"
    node = await run.access.api.get(path)
    if DEFERRED_MARK in (node["metadata"].get("annotations") or {}):
        await unmark_deferred(run.access.api, name)
    if not node["spec"].get("unschedulable"):
        marked = {"annotations": {CORDON_MARK: "1"}}
        await run.access.api.patch(path, {"metadata": marked, "spec": {"unschedulable": True}})


async def uncordon(run: Run, name: str) -> bool:
    """Whether the cordon was kubehop's."""
    path = f"/api/v1/nodes/{name}"
    if CORDON_MARK not in ((await run.access.api.get(path))["metadata"].get("annotations") or {}):
        return False
    unmarked = {"annotations": {CORDON_MARK: None}}
    await run.access.api.patch(path, {"metadata": unmarked, "spec": {"unschedulable": None}})
    return True
