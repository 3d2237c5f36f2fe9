"""Keep a change that is on trial, from outside the run that made it."""

from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.model import layout
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe

CONFIRM_TRIAL = (
    f"""cd {layout.HOME}/job && [ "$(tail -n 1 journal)" = 'on trial' ] && touch confirmed"""
)


async def confirm_trials(access: Access) -> list[str]:
    """Confirm every trial, and return its nodes. It takes no lock: the trying run holds that."""
    busy = [node for node in (await observe(access)).nodes if node.machine and node.machine.job]
    results = await concurrently(access.host(node).run(CONFIRM_TRIAL, check=False) for node in busy)
    if confirmed := [node.name for node, r in zip(busy, results, strict=True) if not r.status]:
        return confirmed
    raise RefusedError("No change is on trial. Its time may be over, or not have begun.")
