"""The operator's local commands. What the cluster says reaches them only as environment."""

import asyncio
import os
import signal
import tempfile
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import IO

from kubehop.diff.redact import redact
from kubehop.errors import KubehopError, PausedError, RefusedError
from kubehop.host.transport import last_lines
from kubehop.model.cluster.snapshot import Node
from kubehop.model.planning.steps import Roll
from kubehop.steps.context import Run
from kubehop.steps.workers.drain import BlockedError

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
    facts = facts_of(node) | {"KUBEHOP_POOL": run.pool_name(node)} | more
    run.access.working(node.name, f"running the {option} hook")

    def show(line: str) -> None:
        run.access.working(node.name, f"{option}: {line}")

    if failure := await call(command, facts, run.limits.hook_timeout, show):
        raise RefusedError(f"{node.name}: the {option} hook {failure}\nMend the hook.")
