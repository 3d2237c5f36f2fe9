"""Fetch whole files from a node, with their modes and owners."""

import base64
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.scripts import script
from kubehop.host.transport import Host
from kubehop.model.planning.restore import SavedFile

_RESTARTS = 2


async def usual_files(host: Host, certificates_dir: str) -> dict[str, SavedFile]:
    """Fetch what every control-plane node has: /etc/kubernetes, and the kubelet's own files."""
    return _files(host, await _streamed(host, "usual", certificates_dir))


async def whole_files(host: Host, paths: Collection[str]) -> dict[str, SavedFile]:
    """Fetch the paths that exist, whatever their size. A folder's path ends in a slash."""
    return _files(host, await _streamed(host, "named", *paths))


async def config_files(host: Host, paths: Collection[str]) -> dict[str, SavedFile]:
    """Fetch files as `whole_files` does, within a command's usual limits on time and output."""
    return _files(host, (await host.run(script("collect"), "named", *paths)).stdout)


async def _streamed(host: Host, *arguments: str) -> bytes:
    async def once() -> bytes:
        return b"".join([chunk async for chunk in host.stream(script("collect"), *arguments)])

    for _ in range(_RESTARTS):
        with suppress(UnreachableError):
            return await once()
    return await once()


def _files(host: Host, output: bytes) -> dict[str, SavedFile]:
    files = {}
    for line in output.splitlines():
        try:
            mode, modified, owner, group, name, content = line.split(b" ")
            path = PurePosixPath(os.fsdecode(base64.b64decode(name)))
            bits, data = int(mode, 8) & 0o777, base64.b64decode(content)
            files[str(path)] = SavedFile(bits, data, int(owner), int(group), int(modified))
        except ValueError:
            raise RefusedError(f"{host.name} sent a garbled file. Check the node.") from None
        if ".." in path.parts or not path.is_absolute():
            raise RefusedError(f"{host.name} sent a file named {str(path)!r}. Check the node.")
    return files
