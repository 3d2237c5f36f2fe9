"""Where a mirror's files come from: a folder or a web server."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx

from kubehop.errors import InputError, RefusedError, UnreachableError
from kubehop.host.proxies import environment_proxy
from kubehop.host.transport import last_lines
from kubehop.yamlio import read_text

_MAX_TEXT = 4 * 2**20
_NOTHING_LEFT = httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE


class MissingError(RefusedError):
    def __init__(self, place: str, option: str, cause: str = "does not exist") -> None:
        super().__init__(
            f"{place} {cause}. Check the version, and that {option} holds that release."
        )


class Folder:
    def __init__(self, location: str, option: str) -> None:
        self._option = option
        self._root = Path(location)
        if not self._root.is_dir():
            raise InputError(f"{option} {location} is neither a folder nor a URL. Check it.")

    def show(self, path: str) -> str:
        return str(self._root / path)

    async def require(self, path: str) -> None:
        if not (self._root / path).is_file():
            raise MissingError(self.show(path), self._option)

    async def text(self, path: str) -> str:
        return read_text(await self.file(path))

    async def listing(self, path: str) -> str:
        return "\n".join(entry.name for entry in (self._root / path).glob("v*"))

    async def file(self, path: str) -> Path:
        await self.require(path)
        return self._root / path

    async def complete(self, path: str, part: Path) -> None:
        await asyncio.to_thread(shutil.copyfile, await self.file(path), part)


class _ThroughProxy(httpx.AsyncBaseTransport):
    """Chooses the proxy for each request, since a redirect may lead to another host."""

    def __init__(self) -> None:
        # The system's store knows a private mirror's CA; httpx's bundle, the public ones.
        self._trust = httpx.create_ssl_context()
        self._trust.load_default_certs()
        self._by_proxy: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = environment_proxy(request.url, or_all_proxy=True)
        if proxy not in self._by_proxy:
            try:
                self._by_proxy[proxy] = httpx.AsyncHTTPTransport(verify=self._trust, proxy=proxy)
            except (ValueError, httpx.InvalidURL):
                raise InputError("A proxy variable is malformed. Check HTTPS_PROXY.") from None
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()


class Server:
    def __init__(self, location: str, option: str) -> None:
        self._option = option
        self._base = location.rstrip("/")
        try:
            url = httpx.URL(self._base)
        except httpx.InvalidURL:
            url = httpx.URL()
        # httpx escapes what cannot stand in a host name, instead of refusing it.
        named = url.host and "%" not in url.host.partition(":")[0]
        if url.scheme not in ("http", "https") or not named or url.query:
            raise InputError(f"{option} must be a folder, or a URL such as https://HOST/PATH.")
        self._shown = str(url.copy_with(userinfo=b""))
        self._closing = AsyncExitStack()
        self._client: httpx.AsyncClient | None = None

    async def close(self) -> None:
        await self._closing.aclose()

    def url(self, path: str) -> str:
        return f"{self._base}/{path}"

    def show(self, path: str) -> str:
        return f"{self._shown}/{path}"

    async def require(self, path: str) -> None:
        # Not HEAD: the signed URLs that some mirrors redirect to allow only GET.
        async with self._get(path, {"Range": "bytes=0-0"}):
            pass

    async def text(self, path: str) -> str:
        data = b""
        async with self._get(path) as response:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > _MAX_TEXT:
                    raise RefusedError(
                        f"{self.show(path)} is over {_MAX_TEXT // 2**20} MiB. Check {self._option}."
                    )
        return data.decode("utf-8-sig", errors="replace")

    listing = text

    async def file(self, path: str) -> Path:
        folder = self._closing.enter_context(tempfile.TemporaryDirectory(prefix="kubehop-"))
        file = Path(folder, Path(path).name)
        await self.complete(path, file)
        return file

    async def complete(self, path: str, part: Path) -> None:
        """Download what `part` still lacks, or all of it if the server cannot resume."""
        size = _size(part)
        rest = {"Range": f"bytes={size}-", "Accept-Encoding": "identity"} if size else None
        async with self._get(path, rest) as response:
            if response.status_code == _NOTHING_LEFT:
                return
            resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
            with part.open("ab" if resumed else "wb") as output:
                async for chunk in response.aiter_bytes():
                    output.write(chunk)

    @asynccontextmanager
    async def _get(
        self, path: str, headers: dict[str, str] | None = None
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with self._connect().stream("GET", self.url(path), headers=headers) as response:
                answer = f"HTTP {response.status_code}"
                if response.status_code in (403, 404, 410):  # Buckets say 403 for what they lack.
                    raise MissingError(
                        self.show(path), self._option, f"is not available ({answer})"
                    )
                if response.is_server_error or response.status_code == 429:
                    raise httpx.TransportError(answer)
                if not response.is_success and response.status_code != _NOTHING_LEFT:
                    raise RefusedError(
                        f"{self.show(path)} was refused ({answer}). "
                        f"Check {self._option} and its login."
                    )
                yield response
        except httpx.RequestError as error:
            cause = last_lines(str(error), 1) or "no answer in time"
            raise UnreachableError(
                f"Cannot download {self.show(path)}: {cause}. Check the network and the proxy "
                f"variables, or pass {self._option} with a mirror or a folder."
            ) from None

    def _connect(self) -> httpx.AsyncClient:
        if not self._client:
            self._client = httpx.AsyncClient(
                transport=_ThroughProxy(),
                trust_env=False,
                follow_redirects=True,
                timeout=httpx.Timeout(30, connect=10, pool=None),
            )
            self._closing.push_async_callback(self._client.aclose)
        return self._client


def source_at(location: str, option: str) -> Folder | Server:
    """Open what the user gave. Errors name `option` as the thing to check."""
    return Server(location, option) if "://" in location else Folder(location, option)


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
