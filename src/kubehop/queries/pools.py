"""What each pool's new nodes may run, in the forms that Terraform reads."""

from collections.abc import Sequence

from kubehop.facts.pools import pool_statuses
from kubehop.model.planning.request import Pool
from kubehop.model.status import PoolStatus
from kubehop.model.version import Version
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers, observe


async def ask_pools(
    access: Access, pools: Sequence[Pool], goal: Version | None
) -> list[PoolStatus]:
    """Find what each pool's new nodes may run.

    Each API server is asked on its own node, past the load balancer.
    """
    return pool_statuses(await observe(access, no_workers), pools, goal)


def as_variables(statuses: Sequence[PoolStatus]) -> dict[str, object]:
    """Return the versions as a .tfvars.json file holds them."""
    pools = {each.name: {"kubelet": each.kubelet, "kubeadm": each.kubeadm} for each in statuses}
    return {"kubehop_pools": pools}


def as_external_result(statuses: Sequence[PoolStatus]) -> dict[str, str]:
    """Return the versions as a flat mapping of strings, for the `external` data source."""
    return {
        f"{each.name}.{field}": str(getattr(each, field))
        for each in statuses
        for field in ("kubelet", "kubeadm", "held")
    }
