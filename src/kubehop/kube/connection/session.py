"""Single HTTP exchanges with the API server: TLS, proxies and credentials that expire."""

import asyncio
import ipaddress
import ssl
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass

import httpx

from kubehop.errors import InputError, RefusedError
from kubehop.kube.connection.credentials import Credentials, obtain
from kubehop.kube.connection.kubeconfig import Context

# A dying API server holds a request for a minute. Waiting for a free connection is no failure.
_TIMEOUT = httpx.Timeout(10, connect=5, pool=None)
_CONNECTIONS = 32

Tunnel = Callable[[str, int], AbstractAsyncContextManager[str]]
"""Opens a Unix socket that leads to a host and port, and gives its path."""


class Session:
    def __init__(self, context: Context, closing: AsyncExitStack) -> None:
        try:
            self._url = httpx.URL(context.cluster.server)
        except httpx.InvalidURL:
            raise InputError(f"{context.source}: the server is not a URL. Correct it.") from None
        self.server = str(self._url.copy_with(userinfo=b"")).rstrip("/")
        self._context, self._closing = context, closing
        self._credentials: Credentials | None = None
        self._renewing = asyncio.Lock()
        self.socket: str | None = None

    async def go_through(self, tunnel: Tunnel) -> None:
        """Send all requests through a tunnel. The certificate is still checked against the URL."""
        port = self._url.port or (443 if self._url.scheme == "https" else 80)
        self.socket = await self._closing.enter_async_context(tunnel(self._url.host, port))

    async def send(self, method: str, path: str, fresh: bool, **request: Any) -> httpx.Response:
        """Send one request, and log in again once if it is unauthorized.

        `fresh` avoids kept connections, which may all lead to the server that just failed.
        """
        rejected = None
        for _ in range(2):
            credentials = await self.log_in(rejected)
            try:
                client = self._unpooled if fresh else self._pooled
                response = await client.request(method, path, **request)
            except httpx.TransportError as error:
                self._refuse_if_untrusted(error)
                raise
            if response.status_code != httpx.codes.UNAUTHORIZED:
                return response
            rejected = credentials
        raise RefusedError(
            f"The API server at {self.server} rejected the credentials in {self._context.source}. "
            "They may have expired or belong to another cluster. Get a current kubeconfig."
        )

    async def log_in(self, rejected: Credentials | None = None) -> Credentials:
        async with self._renewing:
            if not self._credentials or self._credentials.expired or self._credentials is rejected:
                credentials = await obtain(self._context)
                self._pooled = self._client(credentials, kept=_CONNECTIONS)
                self._unpooled = self._client(credentials, kept=0)
                self._credentials = credentials
            return self._credentials

    def _client(self, credentials: Credentials, kept: int) -> httpx.AsyncClient:
        proxy = self._context.cluster.proxy_url or environment_proxy(self._url)
        try:
            transport = httpx.AsyncHTTPTransport(
                verify=credentials.tls,
                uds=self.socket,
                proxy=None if self.socket else proxy,
                trust_env=False,
                limits=httpx.Limits(max_connections=_CONNECTIONS, max_keepalive_connections=kept),
            )
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                f"The proxy for {self.server} is not an http, https or socks5 URL. "
                "Correct proxy-url in the kubeconfig, or HTTPS_PROXY."
            ) from None
        client = httpx.AsyncClient(
            base_url=self.server,
            transport=transport,
            headers=[("User-Agent", "kubehop"), *credentials.headers],
            trust_env=False,
            timeout=_TIMEOUT,
        )
        self._closing.push_async_callback(client.aclose)
        return client

    def _refuse_if_untrusted(self, error: BaseException | None) -> None:
        while error and not isinstance(error, ssl.SSLCertVerificationError):
            error = error.__cause__ or error.__context__
        if isinstance(error, ssl.SSLCertVerificationError):
            raise RefusedError(
                f"The certificate of {self.server} is not trusted by {self._context.source}: "
                f"{error.verify_message.rstrip('.')}. Check that the kubeconfig is this cluster's."
            ) from None


def environment_proxy(url: httpx.URL) -> str | None:
    """Choose the proxy as kubectl does: NO_PROXY may hold networks, and loopback is direct."""
    proxies = getproxies_environment()
    if url.scheme not in proxies or url.host == "localhost" or proxy_bypass(url.netloc.decode()):
        return None
    for network in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(network.strip(), False):
                return None
    proxy = proxies[url.scheme]
    return proxy if "://" in proxy else f"http://{proxy}"
