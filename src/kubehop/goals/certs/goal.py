"""Renew certificates. The checkpoint holds the old ones' digests, so a rerun skips what is done."""

from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.checks.health import require_api
from kubehop.engine.goal import Goal, Planned
from kubehop.goals.certs import rescue
from kubehop.goals.certs.admin_login import borrow_login
from kubehop.goals.certs.planning import fingerprints, plan_renewal
from kubehop.goals.certs.rescue_plan import expired_nodes, plan_rescue
from kubehop.kube.connection.session import RejectedError
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.planning.steps import Action
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.encryption import read_encryption
from kubehop.observe.outage.cluster import find_outage, observe_despite_outage
from kubehop.steps.context import Run


@dataclass(frozen=True)
class RenewCertificates(Goal[Planned]):
    waivers: tuple[str, ...] = ()

    name = "certs-renew"
    purpose = "certs renew"
    keeps_checkpoint = True
    works_without_api = True

    async def observe(self, access: Access) -> Snapshot:
        snapshot = await observe_despite_outage(access)
        is_rejected = snapshot.outage and isinstance(await find_outage(access.api), RejectedError)
        if is_rejected and await borrow_login(access, snapshot.nodes):
            return await observe(access)
        return snapshot

    async def plan(
        self, access: Access, snapshot: Snapshot, checkpoint: Checkpoint | None
    ) -> Planned:
        baseline = checkpoint.baseline if checkpoint else fingerprints(snapshot)
        if expired_nodes(snapshot):
            return Planned(snapshot, plan_rescue(snapshot, self.waivers), baseline=baseline)
        require_api(snapshot)
        # What etcd holds is read only for the API servers that a first plan restarts.
        first = plan_renewal(snapshot, self.waivers, baseline)
        snapshot = replace(snapshot, encryption=await read_encryption(access, snapshot, first))
        return Planned(snapshot, plan_renewal(snapshot, self.waivers, baseline), baseline=baseline)

    async def perform(self, _: Planned, run: Run, action: Action) -> str:
        return await rescue.perform(run, action)
