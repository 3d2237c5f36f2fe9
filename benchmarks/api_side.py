"""All that `status` or `upgrade plan` asks of the API, with no SSH. big_api.py times it."""

import asyncio
import sys
from pathlib import Path

from kubehop.checks.workloads.obstacles import drain_obstacles, job_obstacles
from kubehop.kube.client import Api, connect
from kubehop.kube.managers import owned_by_cluster_api
from kubehop.kube.nodes import list_images
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.version import Version
from kubehop.observe.cluster import read_api
from kubehop.observe.hosts.api_clients import list_clients
from kubehop.observe.usage import Search
from kubehop.observe.workloads import read_workloads
from kubehop.plan.status import status_of
from kubehop.releases.catalog import release

TARGET = Version.parse("1.32.3")


async def plan(api: Api, snapshot: Snapshot) -> str:
    (seen, unread), usage, _, _ = await asyncio.gather(
        read_workloads(api, snapshot.taken),
        Search(api).through_api(release(TARGET).removed.apis, {}, {}),
        list_clients(api, snapshot),
        list_images(api),
    )
    if unread or usage.unread:
        sys.exit(f"Not everything was read: {unread or usage.unread}")
    drained = {node.name: TARGET for node in snapshot.nodes}
    found = [*drain_obstacles(seen, drained), *job_obstacles(seen.rooms)]
    checks = ", ".join(sorted({each.check for each in found})) or "none"
    return f"{len(seen.pods):,} pods, {len(seen.budgets):,} budgets; obstacles: {checks}"


async def main(command: str, kubeconfig: str) -> None:
    async with connect(Path(kubeconfig), None) as api:
        snapshot = await read_api(api)
        await owned_by_cluster_api(api)
        if command == "plan":
            print(await plan(api, snapshot), file=sys.stderr)
        else:
            print(f"{len(status_of(snapshot).nodes):,} nodes", file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
