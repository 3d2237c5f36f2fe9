"""Change settings: one node first, then the rest, and the stored config last."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from kubehop.engine.goal import Goal
from kubehop.goals.settings.history import recorded
from kubehop.goals.settings.planning import PlannedSettings, observe_for_settings, plan_change
from kubehop.goals.settings.trial import on_trial
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.steps import Kubeadm, Step, Swap, Update
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.plan.settings.history import unfinished
from kubehop.plan.settings.request import SettingsRequest
from kubehop.plan.settings.undo import undo
from kubehop.steps.context import Run


@dataclass(frozen=True)
class ChangeSettings(Goal[PlannedSettings]):
    request: SettingsRequest
    patches: Mapping[str, str]
    trial_seconds: int = 0
    """If set, the first node goes back by itself after this long, unless it is confirmed."""

    name = "config"
    purpose = "reconfigure"

    async def observe(self, access: Access) -> Snapshot:
        return await observe_for_settings(access, self.request)

    async def plan(
        self, access: Access, snapshot: Snapshot, _: Checkpoint | None
    ) -> PlannedSettings:
        planned = await plan_change(access, snapshot, self.request, self.patches)
        if not self.trial_seconds or not planned.plan.hops or planned.plan.blockers:
            return planned
        return replace(planned, plan=on_trial(planned.snapshot, planned.plan, self.trial_seconds))

    def recording(self, run: Run, planned: PlannedSettings) -> AbstractAsyncContextManager[None]:
        changes = planned.plan.hops and not planned.revision.is_empty
        return recorded(run, planned.revision if changes or unfinished(planned.snapshot) else None)

    def undo(self, planned: PlannedSettings, finished: Sequence[Step | Kubeadm]) -> list[Step]:
        writes = [step for step in finished if isinstance(step, Swap | Update)]
        return undo(planned.snapshot, planned.plan.hops[0], writes, planned.proposal.digests)
