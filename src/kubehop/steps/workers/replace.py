"""An external pool's turn: something else replaces its machines, and kubehop never logs in."""

import asyncio
import os
import sys
import tempfile

from kubehop.errors import PausedError, RefusedError
from kubehop.facts.pools import pool_of
from kubehop.kube.nodes import list_nodes
from kubehop.model.planning.steps import Replace
from kubehop.model.text import listed
from kubehop.steps.context import Run

_JOIN_SECONDS = 600


async def await_replacement(run: Run, step: Replace) -> None:
    """Run a pool's replace hook, and wait for its new nodes.

    Without a hook, or when the hook is not enough, the run pauses and says what must happen.
    """
    shown = listed(step.nodes)
    task = (
        f"The pool {step.pool.name} is external. Replace {shown} by nodes with kubelet "
        f"{step.version}, joined with kubeadm {step.version}, and delete the old Nodes."
    )
    if not (hook := run.limits.hooks.get(step.pool.name)):
        raise PausedError(task)

    run.access.working(step.pool.name, "running its replace hook")
    entry = run.ledger.start(step.pool.name, step)
    facts = {
        "KUBEHOP_POOL": step.pool.name,
        "KUBEHOP_KUBELET": str(step.version),
        "KUBEHOP_KUBEADM": str(step.version),
        "KUBEHOP_NODES": " ".join(step.nodes),
    }
    if status := await _call(hook, facts):
        raise RefusedError(f"The replace hook of {step.pool.name} exited with {status}.")

    async def pending() -> str | None:
        run.pause_if_asked()
        nodes = await list_nodes(run.access.api)
        members = [node for node in nodes if pool_of(node, [step.pool]) == step.pool]
        old = [n.name for n in nodes if n.name in step.nodes and n.kubelet < step.version]
        new = [n.name for n in members if n.kubelet >= step.version and not n.ready]
        return f"{old[0]} to be replaced" if old else f"{new[0]} to be Ready" if new else None

    try:
        await run.wait(step.pool.name, pending, _JOIN_SECONDS)
    except RefusedError as error:
        raise PausedError(f"{error}\n{task}") from None
    entry.finish()
    run.reached(step.pool.name, f"its nodes run {step.version}")


async def _call(hook: str, facts: dict[str, str]) -> int:
    """Run the hook and pass its output on, so that no closed pipe or hang-up ends it half-way."""
    with tempfile.NamedTemporaryFile() as output, open(output.name, errors="replace") as reader:  # noqa: PTH123
        process = await asyncio.create_subprocess_shell(
            f"trap '' HUP\n{hook}",
            env=os.environ | facts,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        ending = asyncio.ensure_future(process.wait())
        while not ending.done():
            await asyncio.wait([ending], timeout=0.2)
            sys.stderr.write(reader.read())
        return ending.result()
