"""Which goals a declared cluster needs, in which order, and the plan of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from kubehop.config.settings import changes
from kubehop.engine.approval import require_unblocked
from kubehop.engine.converge import observe_at_rest, plan_for
from kubehop.engine.goal import Goal, P, Planned
from kubehop.errors import InputError, RefusedError
from kubehop.facts.versions import choices_of
from kubehop.files.declaration import Declaration
from kubehop.goals.settings.goal import ChangeSettings
from kubehop.goals.settings.planning import PlannedSettings
from kubehop.goals.skips.goal import Skips, with_skips
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.plan.phases import canonical
from kubehop.plan.settings.history import settings_of, unfinished
from kubehop.plan.settings.request import SettingsRequest


@dataclass(frozen=True)
class Declared:
    """A declared cluster, with the options that it is to be reached with."""

    file: Declaration
    request: Request
    patches: Mapping[str, str]

    def settings_goal(self, removals_only: bool = False) -> ChangeSettings:
        request = SettingsRequest(
            "reconcile",
            lambda now: self.file.applied_to(now, removals_only),
            drop_edits=self.request.drop_edits,
            waivers=self.request.waivers,
        )
        return ChangeSettings(request, self.patches)


@dataclass(frozen=True)
class Part(Generic[P]):
    """One goal, with its plan."""

    goal: Goal[P]
    planned: P


@dataclass(frozen=True)
class Preview:
    """The parts in their order. Each is None or empty where nothing is to be done."""

    skips: Skips | None
    before: Part[PlannedSettings] | None
    """The settings that the running release takes. They may remove what the next one rejects."""
    upgrade: Part[Planned] | None
    after: tuple[str, ...]
    """The keys that must wait for the upgrade."""

    @property
    def is_empty(self) -> bool:
        return self.skips is None and not (self.before or self.upgrade or self.after)


async def preview_of(
    access: Access, declared: Declared, limits: Limits, *, joins: bool = False
) -> Preview:
    """Plan every part. With `joins`, the jobs of an earlier run are finished first."""
    listed = await read_api(access.api)
    stored = choices_of(listed).skips
    wanted = stored if declared.file.skips is None else tuple(map(canonical, declared.file.skips))
    skips = None if set(wanted) == set(stored) else wanted

    async def part(goal: Goal[P]) -> Part[P] | None:
        snapshot = await observe_at_rest(access, goal) if joins else await goal.observe(access)
        planned = await plan_for(access, goal, with_skips(snapshot, wanted), limits)
        return Part(goal, planned) if planned.has_work else None

    async def settings_part(goal: ChangeSettings) -> Part[PlannedSettings] | None:
        return await part(goal) if _differs(listed, goal.request) else None

    upgrade = None
    if declared.file.version:
        upgrade = await part(Upgrade(declared.request, declared.patches))
    try:
        before = await settings_part(declared.settings_goal())
        if before and upgrade:
            require_unblocked(before.planned.plan.findings)
        return Preview(skips, before, upgrade, ())
    except (InputError, RefusedError):  # Only the new release may know these settings.
        if not upgrade:
            raise
    try:
        before = await settings_part(declared.settings_goal(removals_only=True))
    except RefusedError:  # A hop is open, and must be finished first.
        before = None
    return Preview(skips, before, upgrade, tuple(declared.file.settings))


def _differs(listed: Snapshot, request: SettingsRequest) -> bool:
    stored = settings_of(listed)
    return bool(changes(stored, request.edit(stored)) or unfinished(listed))
