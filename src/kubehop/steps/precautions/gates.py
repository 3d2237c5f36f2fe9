"""Health gates: a Ready Node says nothing of the storage replicas that are still rebuilding."""

import asyncio

from kubehop.errors import PausedError
from kubehop.kube.client import ApiError
from kubehop.model.planning.limits import Condition
from kubehop.steps.context import Run
from kubehop.steps.precautions.hooks import call

POLL_SECONDS = 2.0
_CALL_SECONDS = 60


async def await_gates(run: Run) -> None:
    clock = asyncio.get_running_loop().time
    deadline, announced = clock() + run.limits.gate_timeout, ""
    while shut := await shut_gate(run):
        run.pause_if_asked()
        if clock() >= deadline:
            raise PausedError(
                f"Waited {run.limits.gate_timeout:g} s in vain for {shut}\n"
                "Fix what it watches, or raise --gate-timeout."
            )
        if shut != announced:
            run.access.working("", f"waiting for {shut}")
        announced = shut
        await asyncio.sleep(min(POLL_SECONDS, run.limits.gate_timeout))


async def shut_gate(run: Run) -> str:
    """Describe the first gate that is shut, if any.

    A command may hold a secret, so it is named by its number.
    """
    for number, gate in enumerate((g for g in run.limits.gates if isinstance(g, str)), 1):
        if failure := await call(gate, {}, min(_CALL_SECONDS, run.limits.gate_timeout)):
            return f"gate {number}, which {failure}"
    for each in run.limits.gates:
        if isinstance(each, Condition) and (failure := await _unmet(run, each)):
            return f"{each.type}={each.status} on {each.path}, which {failure}"
    return ""


async def _unmet(run: Run, gate: Condition) -> str:
    try:
        watched = await run.access.api.find(gate.path)
    except ApiError as error:
        return f"cannot be read: {error}"
    if not watched:
        return "does not exist"
    status = watched.get("status")
    listed = status.get("conditions") if isinstance(status, dict) else None
    for each in listed if isinstance(listed, list) else ():
        if isinstance(each, dict) and each.get("type") == gate.type:
            generation = (watched.get("metadata") or {}).get("generation")
            if generation and each.get("observedGeneration", generation) != generation:
                return "has it from before its last change"
            return "" if each.get("status") == gate.status else f"has it as {each.get('status')!r}"
    return "has no such condition"
