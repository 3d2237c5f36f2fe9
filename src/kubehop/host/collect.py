"""Fetch whole files from a node, with their modes and owners."""

import base64
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from kubehop.errors import RefusedError, UnreachableError
from kubehop.host.scripts import script
from kubehop.host.transport import Host
from kubehop.model.planning.restore import SavedFile

_RESTARTS = 2
_LARGE = b"large "


async def usual_files(host: Host, certificates_dir: str) -> tuple[dict[str, SavedFile], list[str]]:
    """Fetch what every control-plane node has: /etc/kubernetes, and the kubelet's own files.

    Also returns the paths that are left out for being over 4 MiB.
    """
    lines = (await _streamed(host, "usual", certificates_dir)).splitlines()
    large = [_large_path(host, line) for line in lines if line.startswith(_LARGE)]
    return _files(host, (line for line in lines if not line.startswith(_LARGE))), large


async def whole_files(host: Host, paths: Collection[str]) -> dict[str, SavedFile]:
    """Fetch the paths that exist, whatever their size. A folder's path ends in a slash."""
    return _files(host, (await _streamed(host, "named", *paths)).splitlines())


async def config_files(host: Host, paths: Collection[str]) -> dict[str, SavedFile]:
    """Fetch files as `whole_files` does, within a command's usual limits on time and output."""
    return _files(host, (await host.run(script("collect"), "named", *paths)).stdout.splitlines())


async def _streamed(host: Host, *arguments: str) -> bytes:
    async def once() -> bytes:
        return b"".join([chunk async for chunk in host.stream(script("collect"), *arguments)])

    for _ in range(_RESTARTS):
        with suppress(UnreachableError):
            return await once()
    return await once()


def _large_path(host: Host, line: bytes) -> str:
    try:
        return str(PurePosixPath(os.fsdecode(base64.b64decode(line.removeprefix(_LARGE)))))
    except ValueError:
        raise RefusedError(f"{host.name} sent a garbled file name. Check the node.") from None


def _files(host: Host, lines: Iterable[bytes]) -> dict[str, SavedFile]:
    files = {}
    for line in lines:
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
