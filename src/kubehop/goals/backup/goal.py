"""Save what can be reached, under the lock so that no run changes files between two nodes."""

from dataclasses import dataclass

from kubehop.checks.health import require_control_plane
from kubehop.engine.goal import Goal, Planned
from kubehop.facts.membership import serving
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers
from kubehop.observe.outage.cluster import observe_despite_outage
from kubehop.plan.stages import plan_of, whole_backup


@dataclass(frozen=True)
class CreateBackup(Goal[Planned]):
    name = "backup-create"
    purpose = "backup create"
    plans_own_backups = True
    tolerates_stuck_jobs = True
    works_without_api = True

    async def observe(self, access: Access) -> Snapshot:
        return await observe_despite_outage(access, no_workers)

    async def plan(self, _: Access, snapshot: Snapshot, __: Checkpoint | None) -> Planned:
        if not serving(snapshot.control_planes):
            require_control_plane(snapshot)
        return Planned(snapshot, plan_of(snapshot, backup=whole_backup(snapshot)))
