"""The programs in a release archive of containerd, checked against its published digest."""

import asyncio
import hashlib
import re
import tarfile
from contextlib import AsyncExitStack
from pathlib import Path

from kubehop.errors import RefusedError
from kubehop.host.mirror.sources import Server, source_at
from kubehop.model.version import Version

_PROGRAM = re.compile(r"(?:\./)?bin/(containerd|containerd-shim-runc-v2|ctr)")


async def read_programs(location: str, version: Version, arch: str) -> dict[str, bytes]:
    """Return them by name. Nodes may have no tar, so they are unpacked here."""
    if not arch.isalnum():
        raise RefusedError(f"There is no containerd for the architecture {arch!r}. Check the node.")
    path = f"v{version}/containerd-{version}-linux-{arch}.tar.gz"
    async with AsyncExitStack() as closing:
        source = source_at(location, "--runtime-archives")
        if isinstance(source, Server):
            closing.push_async_callback(source.close)
        published, file = await source.text(f"{path}.sha256sum"), await source.file(path)
        return await asyncio.to_thread(_unpacked, file, published, source.show(path))


def _unpacked(file: Path, published: str, shown: str) -> dict[str, bytes]:
    if published.lower().split()[:1] != [hashlib.sha256(file.read_bytes()).hexdigest()]:
        raise RefusedError(f"{shown} does not have its published digest. Replace it.")
    programs = {}
    try:
        with tarfile.open(file) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                if (named := _PROGRAM.fullmatch(member.name)) and (
                    data := archive.extractfile(member)
                ):
                    programs[named[1]] = data.read()
    except (tarfile.TarError, EOFError) as error:
        raise RefusedError(f"{shown} is no archive: {error}. Replace it.") from None
    if "containerd" not in programs:
        raise RefusedError(f"{shown} holds no bin/containerd. Replace it.")
    return programs
