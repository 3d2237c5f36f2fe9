"""Kubernetes binaries in a node's cache, checked against the mirror's digests."""

from kubehop.host.mirror.client import Mirror
from kubehop.host.scripts import script
from kubehop.host.transport import CommandError, Host
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node
from kubehop.model.version import Version

_SEND_IT = 75
_TRANSFER_SECONDS = 1800


class Cache:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    async def find(self, host: Host, node: Node, version: Version, name: str) -> str:
        """Return the path of that binary on the node. It is fetched only if the node has none."""
        path = layout.staged(version, name)
        if node.machine and path in node.machine.staged:
            return path
        installed = node.machine.binaries.get(name) if node.machine else None
        if installed and installed.version == version:
            return installed.path
        return await self.stage(host, node, version, name)

    async def stage(self, host: Host, node: Node, version: Version, name: str) -> str:
        """Have the node download it, or else send it. What is there already is checked again."""
        path = layout.staged(version, name)
        digest = await self._mirror.digest(version, node.arch, name)
        url = self._mirror.url(version, node.arch, name)
        installed = node.machine.binaries.get(name) if node.machine else None
        local_copy = installed.path if installed and installed.version == version else ""
        result = await host.run(
            script("fetch"),
            *("download", path, digest, local_copy),
            stdin=f"{url}\n".encode() if url else b"",
            timeout=_TRANSFER_SECONDS,
            check=False,
        )
        if result.status == _SEND_IT:
            file = await self._mirror.fetch(version, node.arch, name)
            await host.run(
                script("fetch"), "receive", path, digest, stdin=file, timeout=_TRANSFER_SECONDS
            )
        elif result.status:
            raise CommandError(host.name, result)
        return path
