"""Kubernetes binaries from dl.k8s.io, or from a server or folder that is laid out like it."""

import asyncio
import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import Self

from kubehop.errors import RefusedError
from kubehop.host.mirror.sources import MissingError, Server, source_at
from kubehop.model.version import Version

DEFAULT = "https://dl.k8s.io"

_DIGEST = re.compile(r"\s*([0-9a-fA-F]{64})(?:\s|$)")
_SEGMENT = re.compile(r"[a-z0-9][a-z0-9_.-]*")


class Mirror:
    def __init__(self, location: str = DEFAULT) -> None:
        self._source = source_at(location, "--binaries")
        self._digests: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if isinstance(self._source, Server):
            await self._source.close()

    def url(self, version: Version, arch: str, name: str) -> str | None:
        """Return the URL for a node to download from. It may hold a password, so never print it."""
        path = _path(version, arch, name)
        return self._source.url(path) if isinstance(self._source, Server) else None

    async def digest(self, version: Version, arch: str, name: str) -> str:
        """Return the published SHA-256 in lower-case hex, and check that the binary exists."""
        binary = _path(version, arch, name)
        path = f"{binary}.sha256"
        async with self._locks[path]:
            if path not in self._digests:
                await self._source.require(binary)
                if not (match := _DIGEST.match(await self._source.text(path))):
                    raise RefusedError(
                        f"{self._source.show(path)} holds no SHA-256 digest. Copy it again."
                    )
                self._digests[path] = match[1].lower()
        return self._digests[path]

    async def fetch(self, version: Version, arch: str, name: str) -> Path:
        """Return a local copy that matches its digest. It lasts as long as this context."""
        path = _path(version, arch, name)
        async with self._locks[path]:
            if path not in self._files:
                wanted = await self.digest(version, arch, name)
                try:
                    file = await self._source.file(path)
                    actual = await asyncio.to_thread(_sha256, file)
                except OSError as error:
                    raise RefusedError(
                        f"Cannot fetch {self._source.show(path)}: {error.strerror}. "
                        "Check its permissions, and the space in the temporary folder."
                    ) from None
                if actual != wanted:
                    raise self._damaged(path, actual, wanted)
                self._files[path] = file
        return self._files[path]

    async def save(self, version: Version, arch: str, name: str, folder: Path) -> Path:
        """Copy a binary and its digest into another mirror's folder, resuming a cut download."""
        path = _path(version, arch, name)
        wanted = await self.digest(version, arch, name)
        file, part = folder / path, folder / f"{path}.part"
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.is_file() or await asyncio.to_thread(_sha256, file) != wanted:
                await self._download(path, part, wanted)
                part.chmod(0o755)
                part.replace(file)
            (folder / f"{path}.sha256").write_text(wanted)
        except OSError as error:
            raise RefusedError(
                f"Cannot save {file}: {error.strerror}. Check the permissions and the free space."
            ) from None
        return file

    async def _download(self, path: str, part: Path, wanted: str) -> None:
        # What an earlier run left may itself be the damage, which earns a second, whole try.
        for _ in range(2 if part.exists() else 1):
            await self._source.complete(path, part)
            if (actual := await asyncio.to_thread(_sha256, part)) == wanted:
                return
            part.unlink()
        raise self._damaged(path, actual, wanted)

    def _damaged(self, path: str, actual: str, wanted: str) -> RefusedError:
        return RefusedError(
            f"{self._source.show(path)} has the SHA-256 digest {actual}, not the "
            f"published {wanted}. It is damaged or was altered. Replace it."
        )

    async def newest(self, series: Version) -> Version:
        for read, path in (
            (self._source.text, stable_path(series)),
            (self._source.listing, "release/"),
        ):
            try:
                text = await read(path)
            except MissingError:
                continue
            release = rf"(?<![\w.])v{series.major}\.{series.minor}\.(\d{{1,6}})(?![\w.+-])"
            if patches := re.findall(release, text):
                return Version(series.major, series.minor, max(map(int, patches)))
        raise RefusedError(
            f"{self._source.show('release/')} names no release of {series.series}. "
            f"Give an exact version, such as {series.series}.0."
        )


def stable_path(version: Version) -> str:
    """Return the path of the file that names the newest patch of that minor."""
    return f"release/stable-{version.series}.txt"


def _path(version: Version, arch: str, name: str) -> str:
    # A node reports its own architecture.
    if not (_SEGMENT.fullmatch(arch) and _SEGMENT.fullmatch(name)):
        raise RefusedError(f"There is no {name!r} for the architecture {arch!r}. Check the node.")
    return f"release/v{version}/bin/linux/{arch}/{name}"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
