"""Look at a cluster, and upgrade it."""

from pathlib import Path

from kubehop.api.arguments import checked_request, patches_in
from kubehop.api.calls import DEFAULT_LIMITS, Approve, in_own_loop, on_cluster, reach
from kubehop.files.saved import load_snapshot
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.goals.upgrade.planning import observe_and_plan, plan_offline
from kubehop.model.events import Listener, ignore
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.model.status import Drift, Status
from kubehop.observe.access import Access
from kubehop.observe.connection import Connection
from kubehop.queries.drift import find_drift
from kubehop.queries.status import find_status


def get_status(connection: Connection) -> Status:
    """Return what runs on each node."""
    return on_cluster(connection, find_status)


def get_drift(connection: Connection, *, patches: Path | None = None) -> Drift:
    """Return the hand edits."""
    return on_cluster(connection, lambda access: find_drift(access, patches_in(patches)))


def plan_upgrade(
    source: Connection | Path, request: Request, *, patches: Path | None = None
) -> Plan:
    """Plan an upgrade of a cluster, or of a saved snapshot. The steps hold unredacted files."""
    request = checked_request(request)

    async def online(access: Access) -> Plan:
        _, plan = await observe_and_plan(access, request, patches_in(patches))
        return plan

    if isinstance(source, Connection):
        return on_cluster(source, online)
    return in_own_loop(lambda: plan_offline(load_snapshot(Path(source)), request))


def apply_upgrade(
    connection: Connection,
    request: Request,
    *,
    approve: Approve,
    patches: Path | None = None,
    limits: Limits = DEFAULT_LIMITS,
    listener: Listener = ignore,
) -> Plan:
    """Plan, ask `approve`, and upgrade. Returns the plan that was approved."""
    request = checked_request(request)

    async def work(access: Access) -> Plan:
        goal = Upgrade(request, patches_in(patches, listener))
        return await reach(access, goal, approve, limits)

    return on_cluster(connection, work, listener)
