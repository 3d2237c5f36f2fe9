"""Observe, route, render and prove: everything up to a plan."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from msgspec.structs import replace

from kubehop.checks.health import require_control_plane
from kubehop.concurrently import concurrently
from kubehop.errors import RefusedError
from kubehop.facts.ownership import addons_of
from kubehop.facts.pools import is_external
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.binaries import ask_binaries
from kubehop.observe.cluster import observe, observe_after_reboots
from kubehop.observe.dry_starts import read_verdicts
from kubehop.observe.encryption import read_encryption
from kubehop.observe.hosts.environment import read_host_environment
from kubehop.observe.hosts.packages import read_offers
from kubehop.observe.hosts.upkeep import read_readiness
from kubehop.observe.renders import with_renders
from kubehop.observe.usage import read_usage
from kubehop.observe.workloads import with_workloads
from kubehop.plan.upgrade.hop_targets import hop_targets, may_roll, route_of
from kubehop.plan.upgrade.planner import plan_upgrade, plan_upgrade_with_queries


async def observe_for(access: Access, request: Request) -> Snapshot:
    """Read the cluster, without logging in to the workers that the request holds back."""
    reboots = request.upkeep and request.upkeep.reboot != "never"
    read = observe_after_reboots if reboots else observe
    return await read(
        access, lambda n: may_roll(n, request) and not is_external(n, request.pools), for_plan=True
    )


async def observe_and_plan(
    access: Access, request: Request, patches: Mapping[str, str], observed: Snapshot | None = None
) -> tuple[Snapshot, Plan]:
    """Read the cluster and plan the upgrade. A version such as 1.33 becomes its newest patch."""
    snapshot = replace(observed or await observe_for(access, request), patches=dict(patches))
    require_control_plane(snapshot)
    request = await with_exact_versions(snapshot, request, access.mirror.newest)
    hops = [leg.version for leg in hop_targets(snapshot, request, route_of(snapshot, request))]
    snapshot = await with_renders(access, snapshot, addons_of(snapshot, request.addons), hops)
    plan, questions = plan_upgrade_with_queries(snapshot, request)
    if not plan.hops:
        if offers := await read_offers(access, snapshot, plan):  # For staging ahead.
            snapshot = replace(snapshot, offers=offers)
            plan = plan_upgrade(snapshot, request)
        return snapshot, plan

    access.working("", "checking the plan against the real binaries")
    proofs, snapshot, usage, surroundings, offers = await asyncio.gather(
        concurrently(
            ask_binaries(access, snapshot, version, asked, exact=version == plan.hops[0].version)
            for version, asked in questions.items()
        ),
        with_workloads(access, snapshot, plan),
        read_usage(access, snapshot, plan),
        read_host_environment(access, snapshot, plan),
        read_offers(access, snapshot, plan),
    )
    snapshot = replace(
        snapshot,
        proofs=dict(zip(questions, proofs, strict=True)),
        usage=usage,
        surroundings=surroundings,
        offers=offers,
        encryption=await read_encryption(access, snapshot, plan),
    )
    verdicts = await read_verdicts(access, snapshot, plan.hops, questions)
    readiness = await read_readiness(access, snapshot, plan)
    snapshot = replace(snapshot, verdicts=verdicts, readiness=readiness)
    return snapshot, plan_upgrade(snapshot, request)


async def plan_offline(snapshot: Snapshot, request: Request) -> Plan:
    async def newest(series: Version) -> Version:
        if rendered := [version for version in snapshot.renders if version.series == series]:
            return max(rendered)
        raise RefusedError(f"The snapshot was not taken for {series}. Take it again for that.")

    require_control_plane(snapshot)
    return plan_upgrade(snapshot, await with_exact_versions(snapshot, request, newest))


async def with_exact_versions(
    snapshot: Snapshot, request: Request, newest: Callable[[Version], Awaitable[Version]]
) -> Request:
    """Replace each version such as 1.33 by its newest patch, as the target and on the way."""
    route_of(snapshot, request)  # A downgrade is refused before any mirror is asked.
    if request.target.patch is None:
        request = replace(request, target=await newest(request.target))
    via = [version for version in request.via if version.patch is not None]
    loose = {step.to for step in route_of(snapshot, request).steps if step.to.patch is None}
    return replace(request, via=tuple(sorted([*via, *await concurrently(map(newest, loose))])))
