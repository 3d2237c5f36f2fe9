"""Evict pods only while a controller-manager and a scheduler are there to replace them."""

from collections.abc import Sequence

from kubehop.checks.waivers import waivers_for
from kubehop.concurrently import concurrently
from kubehop.errors import PausedError, RefusedError
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.layout import CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.checks import NOT_LOADED
from kubehop.observe.nodes import read_machine
from kubehop.steps.context import Run

_START_SECONDS = 330
"""A kubelet waits up to five minutes before it starts a container that has crashed."""


async def await_controllers(run: Run, subject: str) -> None:
    """Wait until each of the two runs on some node, and pause if one does not."""
    if not (stopped := _stopped(run, run.control_planes)):
        return

    async def pending() -> str | None:
        nonlocal stopped
        run.pause_if_asked()
        readings = (read_machine(run.access, run.snapshot, node) for node in run.control_planes)
        stopped = _stopped(run, await concurrently(readings))
        return f"a {stopped}, before any pod is evicted" if stopped else None

    try:
        await run.wait(subject, pending, min(_START_SECONDS, run.limits.drain_timeout))
    except RefusedError as error:
        raise PausedError(
            f"No {stopped} is running, so an evicted pod would not be replaced. Fix that first: "
            f"its log is under /var/log/pods. If it runs elsewhere, pass --waive {NOT_LOADED.name}."
        ) from error


def _stopped(run: Run, nodes: Sequence[Node]) -> str | None:
    """Name one that is known to run on none of these nodes."""
    for part in (CONTROLLER_MANAGER, SCHEDULER):
        if nodes and not any(_may_run(run, node, part) for node in nodes):
            return part
    return None


def _may_run(run: Run, node: Node, part: str) -> bool:
    waivers = waivers_for(NOT_LOADED.name, f"{node.name}:{layout.path_of(part)}")
    return not node.machine or part in node.machine.processes or any(map(run.waives, waivers))
