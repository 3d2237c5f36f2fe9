"""Which goals a declared cluster needs, in which order, and the plan of each."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubehop.config.settings import changes
from kubehop.engine.approval import require_unblocked
from kubehop.engine.converge import observe_at_rest, plan_for
from kubehop.engine.goal import Goal, P, Planned
from kubehop.errors import InputError, RefusedError
from kubehop.facts.versions import choices_of
from kubehop.files.declaration import Declaration
from kubehop.goals.reconcile.parts import Part, Parts, whole_plan
from kubehop.goals.settings.goal import ChangeSettings
from kubehop.goals.settings.planning import PlannedSettings
from kubehop.goals.skips.goal import Skips, StoreSkips, with_skips
from kubehop.goals.upgrade.goal import Upgrade
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.request import Request
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import read_api
from kubehop.plan.phases import canonical
from kubehop.plan.settings.history import settings_of, unfinished
from kubehop.plan.settings.request import SettingsRequest


@dataclass(frozen=True)
class PlannedReconcile(Planned):
    parts: Parts

    @property
    def has_work(self) -> bool:
        return not self.parts.is_empty


@dataclass(frozen=True)
class Reconcile(Goal[PlannedReconcile]):
    """A declared cluster, with the options that it is to be reached with."""

    file: Declaration
    request: Request
    patches: Mapping[str, str]
    limits: Limits
    joins_jobs: bool = False
    """Whether planning first finishes the jobs of an earlier run. A preview does not."""

    name = "reconcile"
    purpose = "reconcile"
    plans_own_backups = True

    async def observe(self, access: Access) -> Snapshot:
        """Read only the API. Each part that has work reads the nodes that it needs."""
        return await read_api(access.api)

    async def plan(
        self, access: Access, snapshot: Snapshot, _: Checkpoint | None
    ) -> PlannedReconcile:
        parts = await self._parts(access, snapshot)
        return PlannedReconcile(snapshot, whole_plan(snapshot, parts, self.limits), parts)

    def settings_goal(self, removals_only: bool = False) -> ChangeSettings:
        request = SettingsRequest(
            "reconcile",
            lambda now: self.file.applied_to(now, removals_only),
            drop_edits=self.request.drop_edits,
            waivers=self.request.waivers,
        )
        return ChangeSettings(request, self.patches)

    async def _parts(self, access: Access, listed: Snapshot) -> Parts:
        wanted = self._skips(listed)
        store = StoreSkips(lambda _: wanted)
        skips = _with_work(store, await plan_for(access, store, listed, self.limits))

        async def part(goal: Goal[P]) -> Part[P] | None:
            reading = observe_at_rest(access, goal) if self.joins_jobs else goal.observe(access)
            planned = await plan_for(access, goal, with_skips(await reading, wanted), self.limits)
            return _with_work(goal, planned)

        async def settings_part(goal: ChangeSettings) -> Part[PlannedSettings] | None:
            return await part(goal) if _differs(listed, goal.request) else None

        upgrade = await part(Upgrade(self.request, self.patches)) if self.file.version else None
        try:
            before = await settings_part(self.settings_goal())
            if before and upgrade:
                require_unblocked(before.planned.plan.findings)
            return Parts(skips, before, upgrade, {})
        except (InputError, RefusedError):  # Only the new release may know these settings.
            if not upgrade:
                raise
        try:
            before = await settings_part(self.settings_goal(removals_only=True))
        except RefusedError:  # A hop is open, and must be finished first.
            before = None
        return Parts(skips, before, upgrade, self.file.settings)

    def _skips(self, listed: Snapshot) -> Skips:
        """Return the skips to be stored. Another order is no change."""
        stored = choices_of(listed).skips
        wanted = stored if self.file.skips is None else tuple(map(canonical, self.file.skips))
        return stored if set(wanted) == set(stored) else wanted


def _with_work(goal: Goal[P], planned: P) -> Part[P] | None:
    return Part(goal, planned) if planned.has_work else None


def _differs(listed: Snapshot, request: SettingsRequest) -> bool:
    stored = settings_of(listed)
    return bool(changes(stored, request.edit(stored)) or unfinished(listed))
