"""Take a backup. It holds the lock, so that no run changes files between one node and the next."""

from dataclasses import dataclass

from kubehop.checks.health import require_control_plane
from kubehop.engine.goal import Goal, Planned
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe
from kubehop.plan.stages import plan_of, whole_backup


@dataclass(frozen=True)
class CreateBackup(Goal[Planned]):
    name = "backup-create"
    purpose = "backup create"
    plans_own_backups = True
    tolerates_stuck_jobs = True

    async def observe(self, access: Access) -> Snapshot:
        return await observe(access, no_workers)

    async def plan(self, _: Access, snapshot: Snapshot, __: Checkpoint | None) -> Planned:
        require_control_plane(snapshot)
        return Planned(snapshot, plan_of(snapshot, backup=whole_backup(snapshot)))
