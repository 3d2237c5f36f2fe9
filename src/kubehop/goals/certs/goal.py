"""Renew certificates. The checkpoint holds the old ones' digests, so a rerun skips what is done."""

from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.engine.goal import Goal, Planned
from kubehop.goals.certs.planning import fingerprints, plan_renewal
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.encryption import read_encryption


@dataclass(frozen=True)
class RenewCertificates(Goal[Planned]):
    waivers: tuple[str, ...] = ()

    name = "certs-renew"
    purpose = "certs renew"
    keeps_checkpoint = True

    async def plan(
        self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None
    ) -> Planned:
        baseline = checkpoint.baseline if checkpoint else fingerprints(snapshot)
        # What etcd holds is read only for the API servers that a first plan restarts.
        first = plan_renewal(snapshot, self.waivers, baseline)
        snapshot = replace(snapshot, encryption=await read_encryption(access, snapshot, first))
        return Planned(snapshot, plan_renewal(snapshot, self.waivers, baseline), baseline=baseline)
