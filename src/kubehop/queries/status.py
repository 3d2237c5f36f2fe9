"""What runs on a cluster, and whether kubehop is at work on it."""

from msgspec.structs import replace

from kubehop.engine.lock import live_run
from kubehop.model.status import Status
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.plan.status import status_of


async def find_status(access: Access) -> Status:
    return replace(status_of(await observe(access)), run=await live_run(access.api))
