"""The operator's local commands. What the cluster says reaches them only as environment."""

import asyncio
import os
import signal
import tempfile
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import IO

from kubehop.diff.redact import redact
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.kube.nodes import list_annotated, list_nodes
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.steps import Roll
from kubehop.observe.access import Access
from kubehop.steps.context import Run, pool_name_of
from kubehop.steps.workers.drain import BlockedError

OWED_MARK = "kubehop.io/after-node-owed"
"""Its value is the result to give to --after-node."""
_TAIL_BYTES = 4096
_LOOK_SECONDS = 2


async def call(
    command: str,
    facts: Mapping[str, str],
    seconds: float,
    show: Callable[[str], None] = lambda _: None,
) -> str:
    """How it failed, or nothing. `show` gets the latest line of its output as it runs."""
    # A file, since a pipe would stay open for as long as anything that the command started.
    with tempfile.TemporaryFile() as output:
        try:
            process = await asyncio.create_subprocess_shell(
                command,
                env={**os.environ, **facts},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"could not be started: {error}"
        try:
            if not (status := await asyncio.wait_for(_follow(process, output, show), seconds)):
                return ""
            failure = f"exited with {status}"
        except TimeoutError:
            failure = f"did not end in {seconds:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        said = last_lines(redact(_tail(output)), 3)
    return f"{failure}: {said}" if said else failure


async def _follow(process: Process, output: IO[bytes], show: Callable[[str], None]) -> int:
    shown, status = "", None
    while status is None:
        with suppress(TimeoutError):
            status = await asyncio.wait_for(process.wait(), _LOOK_SECONDS)
        # Half a line may hold a secret that cannot be told yet.
        whole = _tail(output) if status is not None else _tail(output).rpartition("\n")[0]
        if (line := last_lines(redact(whole), 1)) and line != shown:
            show(shown := line)
    return status


def _tail(output: IO[bytes]) -> str:
    """Without moving the offset, which the command shares."""
    start = max(0, os.fstat(output.fileno()).st_size - _TAIL_BYTES)
    return os.pread(output.fileno(), _TAIL_BYTES, start).decode(errors="replace")


def facts_of(node: Node) -> dict[str, str]:
    return {
        "KUBEHOP_NODE": node.name,
        "KUBEHOP_ADDRESS": node.address or "",
        "KUBEHOP_ROLE": "control-plane" if node.control_plane else "worker",
    }


@asynccontextmanager
async def around_node(run: Run, step: Roll) -> AsyncIterator[None]:
    """Run --before-node, the block, and then --after-node however the block ends.

    Until --after-node has succeeded, a mark on the Node tells a later run that it is owed.
    """
    access, limits, node = run.access, run.limits, run.nodes[step.node]
    owed_already = await _mark_owed(access, limits, node)
    try:
        await _hook(access, limits, node, "--before-node", limits.before_node)
    except RefusedError:
        if not owed_already:
            await _set_mark(access, limits, node, None)
        raise
    try:
        yield
    except KubehopError as error:
        result = "paused" if isinstance(error, PausedError) else "failed"
        result = "deferred" if isinstance(error, BlockedError) else result
        try:
            await _after_node(access, limits, node, result)
        except RefusedError as second:
            access.warn(step.node, str(second))
        raise
    await _set_mark(access, limits, node, "done")
    await _after_node(access, limits, node, "done")


async def call_owed_hooks(access: Access, limits: Limits, to_roll: Collection[str]) -> None:
    """Run --after-node for each node that an earlier run has left without it.

    A node that is still cordoned for its turn gets the call when that turn ends.
    """
    if not limits.after_node or not (owed := await list_annotated(access.api, OWED_MARK)):
        return
    for node in await list_nodes(access.api):
        in_its_turn = node.cordoned and (node.cordoned_by_us or node.name in to_roll)
        if node.name in owed and not in_its_turn:
            result = "done" if owed[node.name] == "done" else "paused"
            await _after_node(access, limits, node, result)


async def while_drained(run: Run, step: Roll) -> None:
    """Run --while-drained on a worker. A control-plane node's reboot could cost etcd its quorum."""
    node = run.nodes[step.node]
    if not node.control_plane:
        await _hook(run.access, run.limits, node, "--while-drained", run.limits.while_drained)


async def _after_node(access: Access, limits: Limits, node: Node, result: str) -> None:
    await _hook(access, limits, node, "--after-node", limits.after_node, KUBEHOP_RESULT=result)
    await _set_mark(access, limits, node, None)


async def _mark_owed(access: Access, limits: Limits, node: Node) -> bool:
    """Note that --after-node is owed. Returns whether an earlier run owed it already."""
    if not limits.after_node:
        return False
    path = f"/api/v1/nodes/{node.name}"
    annotations = (await access.api.get(path))["metadata"].get("annotations") or {}
    await access.api.patch(path, {"metadata": {"annotations": {OWED_MARK: "paused"}}})
    return OWED_MARK in annotations


async def _set_mark(access: Access, limits: Limits, node: Node, result: str | None) -> None:
    if limits.after_node:
        marked = {"metadata": {"annotations": {OWED_MARK: result}}}
        with suppress(RefusedError):  # At worst, the next run repeats the hook.
            await access.api.patch(f"/api/v1/nodes/{node.name}", marked)


async def _hook(
    access: Access, limits: Limits, node: Node, option: str, command: str, **more: str
) -> None:
    if not command:
        return
    facts = facts_of(node) | {"KUBEHOP_POOL": pool_name_of(node, access, limits)} | more
    access.working(node.name, f"running the {option} hook")

    def show(line: str) -> None:
        access.working(node.name, f"{option}: {line}")

    if failure := await call(command, facts, limits.hook_timeout, show):
        raise RefusedError(f"{node.name}: the {option} hook {failure}\nFix the hook.")
