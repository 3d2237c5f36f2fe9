"""All that `status` or `upgrade plan` asks of workers, with no API. many_hosts.py times it."""

import asyncio
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from kubehop.concurrently import concurrently
from kubehop.host.ssh.transport import SshOptions, SshTransport
from kubehop.host.transport import Host, Result
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.version import Version
from kubehop.observe.hosts.environment import visit
from kubehop.observe.nodes import read_node

VERSION = Version.parse("1.32.3")
IMAGES = {f"127.0.0.1:5000/{name}": VERSION for name in ("kube-proxy:v1.32.3", "pause:3.10")}
"""Nothing listens on a host's loopback, so each question about these is refused at once."""


class Counted:
    def __init__(self, host: Host, trips: Counter[str]) -> None:
        self.name, self._host, self._trips = host.name, host, trips

    async def run(self, *words: str, **options: object) -> Result:
        self._trips[self.name] += 1
        return await self._host.run(*words, **options)


def worker(name: str) -> Node:
    socket = "unix:///run/containerd/containerd.sock"
    return Node(
        name, False, None, "amd64", {}, VERSION, True, False, False, socket, runtime="containerd://"
    )


async def main(command: str, config: str, ca: str, *names: str) -> None:
    snapshot = Snapshot("", datetime.now(UTC), "", Path(ca).read_text(), (), {})
    trips, planning = Counter[str](), command == "plan"
    async with SshTransport(SshOptions(config=Path(config))) as fleet:
        hosts = {name: Counted(fleet.host(name, None), trips) for name in names}
        access = SimpleNamespace(host=lambda node: hosts[node.name], just_read={})
        nodes = await concurrently(
            read_node(access, snapshot, worker(name), for_plan=planning) for name in names
        )
        if unread := [node.unreadable for node in nodes if not node.machine]:
            sys.exit(f"{len(unread)} host(s) were not read. {unread[0]}")
        if planning:
            await concurrently(visit(hosts[node.name], node, IMAGES, []) for node in nodes)
    print(max(trips.values()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
