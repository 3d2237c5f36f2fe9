"""The operator's local commands. What the cluster says reaches them only as environment."""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from kubehop.apply.context import Run
from kubehop.apply.drain import BlockedError
from kubehop.diff.redact import redact
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.model.snapshot import Node
from kubehop.model.steps import Roll
from kubehop.plan.pools import pool_of

_TAIL_BYTES = 4096


async def call(command: str, facts: Mapping[str, str], seconds: float) -> str:
    """How it failed, or nothing."""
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
            if not (status := await asyncio.wait_for(process.wait(), seconds)):
                return ""
            failure = f"exited with {status}"
        except TimeoutError:
            failure = f"did not end in {seconds:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
        said = redact(last_lines(output.read().decode(errors="replace"), 3))
    return f"{failure}: {said}" if said else failure


def facts_of(node: Node) -> dict[str, str]:
    return {
        "KUBEHOP_NODE": node.name,
        "KUBEHOP_ADDRESS": node.address or "",
        "KUBEHOP_ROLE": "control-plane" if node.control_plane else "worker",
    }


@asynccontextmanager
async def around_node(run: Run, step: Roll) -> AsyncIterator[None]:
    """Once the first hook has succeeded, the second runs however the node's turn ends."""
    await _hook(run, step, "--before-node", run.limits.before_node)
    try:
        yield
    except KubehopError as error:
        result = "paused" if isinstance(error, PausedError) else "failed"
        result = "deferred" if isinstance(error, BlockedError) else result
        try:
            await _hook(run, step, "--after-node", run.limits.after_node, KUBEHOP_RESULT=result)
        except RefusedError as second:
            run.access.warn(step.node, str(second))
        raise
    await _hook(run, step, "--after-node", run.limits.after_node, KUBEHOP_RESULT="done")


async def while_drained(run: Run, step: Roll) -> None:
    """Not on the control plane, where a reboot would pass by the swap's care for quorum."""
    if not run.nodes[step.node].control_plane:
        await _hook(run, step, "--while-drained", run.limits.while_drained)


async def _hook(run: Run, step: Roll, option: str, command: str, **more: str) -> None:
    if not command:
        return
    node = run.nodes[step.node]
    pool = pool_of(node, run.access.pools)
    facts = facts_of(node) | {"KUBEHOP_POOL": pool.name if pool else ""} | more
    run.access.working(node.name, f"running the {option} hook")
    if failure := await call(command, facts, run.limits.hook_timeout):
        raise RefusedError(f"{node.name}: the {option} hook {failure}\nMend the hook.")
