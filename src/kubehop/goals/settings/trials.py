"""Keep a change that is on trial, from outside the run that made it."""

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.steps.swap import CONFIRM_TRIAL


async def confirm_trials(access: Access) -> list[str]:
    """Returns the nodes."""
    busy = [node for node in (await observe(access)).nodes if node.machine and node.machine.job]
    results = await concurrently(access.host(node).run(CONFIRM_TRIAL, check=False) for node in busy)
    if confirmed := [node.name for node, r in zip(busy, results, strict=True) if not r.status]:
        return confirmed
    raise RefusedError("No change is on trial. Its time may be over, or not have begun.")
