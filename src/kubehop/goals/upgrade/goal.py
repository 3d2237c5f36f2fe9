"""Upgrade: one stage for each hop, each planned again once the hop before it is done."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from kubehop.engine.goal import Goal, Planned
from kubehop.goals.upgrade.again import is_as_before, plan_as_before
from kubehop.goals.upgrade.latecomers import hold_latecomers
from kubehop.goals.upgrade.planning import observe_and_plan, observe_for
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.request import Request
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.steps.context import Run


@dataclass(frozen=True)
class Upgrade(Goal[Planned]):
    request: Request
    patches: Mapping[str, str]
    approved: Planned | None = None

    name = "upgrade"
    plans_own_backups = True

    @property
    def purpose(self) -> str:
        return f"upgrade to {self.request.target}"

    async def observe(self, access: Access) -> Snapshot:
        return await observe_for(access, self.request)

    async def plan(self, access: Access, snapshot: Snapshot, _: Checkpoint | None) -> Planned:
        if self.approved and is_as_before(snapshot, self.approved.snapshot):
            snapshot, plan = await plan_as_before(access, snapshot, self.approved)
        else:
            snapshot, plan = await observe_and_plan(access, self.request, self.patches, snapshot)
        verifies = not any(each.phase == "verify" for each in plan.skipped)
        return Planned(snapshot, plan, verifies=verifies)

    def pinned(self, approved: Planned) -> Self:
        """Keep `1.33` at the patch release that was shown, even if a newer one comes out."""
        return replace(self, request=approved.plan.request, approved=approved)

    def in_run(self, run: Run, snapshot: Snapshot) -> Snapshot:
        return hold_latecomers(run, self.approved.plan, snapshot) if self.approved else snapshot
