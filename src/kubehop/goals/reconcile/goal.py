"""Converge on a declared cluster. Upgrading and reconfiguring stay separate stages."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from kubehop.config.settings import changes
from kubehop.engine.execute import await_turn, require_unblocked
from kubehop.engine.interrupt import Interrupt
from kubehop.errors import InputError, PartialError, PausedError, RefusedError
from kubehop.facts.versions import choices_of
from kubehop.files.declaration import Declaration
from kubehop.goals.settings.goal import reconfigure
from kubehop.goals.settings.planning import observe_and_plan_settings
from kubehop.goals.upgrade.goal import undo_leftovers, upgrade
from kubehop.goals.upgrade.planning import observe_and_plan, observe_for
from kubehop.goals.upgrade.skips import store_skips, with_skips
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.request import Request
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.plan.approval import unapproved
from kubehop.plan.phases import canonical
from kubehop.plan.settings.history import settings_of, unfinished
from kubehop.plan.settings.request import SettingsRequest


@dataclass(frozen=True)
class Preview:
    """The stages in their order. Each is None or empty where nothing is to be done."""

    skips: tuple[str, ...] | None
    before: tuple[SettingsRequest, Plan] | None
    """The settings that the running release takes. They may remove what the next one rejects."""
    upgrade: Plan | None
    after: tuple[str, ...]
    """The keys that must wait for the upgrade."""

    @property
    def is_empty(self) -> bool:
        return self.skips is None and not (self.before or self.upgrade or self.after)


async def preview(
    access: Access, declared: Declaration, request: Request, patches: Mapping[str, str]
) -> Preview:
    listed = await read_api(access.api)
    stored = choices_of(listed).skips
    wanted = stored if declared.skips is None else tuple(map(canonical, declared.skips))
    climb = None
    if declared.version:
        seen = with_skips(await observe_for(access, request), wanted)
        climb = (await observe_and_plan(access, request, patches, seen))[1]
        climb = None if climb.is_empty else climb

    skips = None if set(wanted) == set(stored) else wanted
    try:
        before = await _settings_stage(access, listed, _goal(declared, request), patches)
        if before and climb:
            require_unblocked(before[1].findings)
        return Preview(skips, before, climb, ())
    except (InputError, RefusedError):
        if not climb:
            raise
    try:
        before = await _settings_stage(access, listed, _goal(declared, request, True), patches)
    except RefusedError:  # A hop is open, and must be finished first.
        before = None
    return Preview(skips, before, climb, tuple(declared.settings))


async def reconcile(
    access: Access,
    declared: Declaration,
    request: Request,
    patches: Mapping[str, str],
    limits: Limits,
    approve: Callable[[Preview], Awaitable[bool]],
    interrupt: Interrupt | None = None,
) -> Preview:
    """Returns what was approved. A converged cluster sees no write."""
    await await_turn(access)
    seen = await preview(access, declared, request, patches)
    require_unblocked(seen.before[1].findings if seen.before else ())
    if seen.upgrade:  # An earlier stage may remove the flag, and the upgrade checks again.
        findings = seen.upgrade.findings
        require_unblocked(f for f in findings if not seen.before or f.check != "RejectedFlag")
    if not await approve(seen):
        raise RefusedError("The changes were not approved.")
    if not seen.upgrade:
        await undo_leftovers(access, limits)

    def within(approved: Plan | None) -> Callable[[Plan], Awaitable[bool]]:
        async def check(fresh: Plan) -> bool:
            if approved and (news := unapproved(approved, fresh)):
                raise PausedError("\n".join(["The plan now differs from the approved one:", *news]))
            return True

        return check

    async def settings(goal: SettingsRequest, approved: Plan | None) -> None:
        await reconfigure(access, goal, patches, limits, within(approved), interrupt)

    done: list[str] = []
    waiting = None
    try:
        if seen.skips is not None:
            await store_skips(access.api, await read_api(access.api), seen.skips)
            done.append("the stored skips")
        if seen.before:
            await settings(*seen.before)
            done.append("the settings")
        if climb := seen.upgrade:
            try:
                await upgrade(access, climb.request, patches, limits, within(climb), interrupt)
            except PausedError as error:
                if not seen.after or not await _has_arrived(access, climb):
                    raise
                waiting = error  # For workers alone, which need not hold up the settings.
            done.append("the upgrade")
        if seen.after:
            await settings(_goal(declared, request), None)
    except (InputError, RefusedError) as error:
        if not done:
            raise
        raise PartialError(f"{error}\nThese stages were done before: {', '.join(done)}.") from None
    if waiting:
        raise waiting
    return seen


async def _has_arrived(access: Access, climb: Plan) -> bool:
    """Whether the control plane is wholly at the target."""
    listed = await read_api(access.api)
    versions = {listed.stored_version, *(node.kubelet for node in listed.control_planes)}
    return versions == {climb.request.target}


def _goal(declared: Declaration, request: Request, removals_only: bool = False) -> SettingsRequest:
    return SettingsRequest(
        "reconcile",
        lambda now: declared.applied_to(now, removals_only),
        drop_edits=request.drop_edits,
        waivers=request.waivers,
    )


async def _settings_stage(
    access: Access, listed: Snapshot, goal: SettingsRequest, patches: Mapping[str, str]
) -> tuple[SettingsRequest, Plan] | None:
    stored = settings_of(listed)
    if not changes(stored, goal.edit(stored)) and not unfinished(listed):
        return None
    plan = (await observe_and_plan_settings(access, goal, patches))[2]
    return (goal, plan) if plan.hops or unfinished(listed) else None
