"""The one rotation that can lock its own kubeconfig out, and can begin in an outage."""

from kubehop.goals.rotate.ca.login import log_in
from kubehop.goals.rotate.goal import Rotate
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.observe.access import Access


class RotateAuthorities(Rotate):
    works_without_api = True

    async def observe(self, access: Access) -> Snapshot:
        return await log_in(access) or await super().observe(access)
