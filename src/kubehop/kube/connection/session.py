"""Single HTTP exchanges with the API server: TLS, proxies and credentials that expire."""

import asyncio
import base64
import math
import ssl
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any

import httpx
import msgspec

from kubehop.errors import InputError, RefusedError
from kubehop.host.proxies import environment_proxy
from kubehop.kube.connection.credentials import Credentials, PluginError, authority_of, obtain
from kubehop.kube.connection.kubeconfig import Cluster, Context, User

# A dying API server holds a request for a minute, so a first try ends sooner. It still outlasts a
# webhook that hangs for its default of 10 s. Waiting for a free connection is no failure.
_TIMEOUT = httpx.Timeout(15, connect=5, pool=None)
# An API server gives up by itself after 60 s.
_LONG_TIMEOUT = httpx.Timeout(65, connect=5, pool=None)
_LOGIN_PAUSE = 3.0
"""Seconds between logins that do not help, so that retries do not flood an identity provider."""
_CONNECTIONS = 32

Tunnel = Callable[[str, int], AbstractAsyncContextManager[str]]
"""Opens a Unix socket that leads to a host and port, and gives its path."""


class RejectedError(RefusedError):
    """The server rejects the credentials. One that has just started may soon accept them."""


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
        self._next_login = -math.inf
        self._plugin_failure = ""
        self.socket: str | None = None

    @property
    def cluster(self) -> Cluster:
        return self._context.cluster

    @property
    def authority(self) -> str:
        return authority_of(self._context)

    async def log_in_as(self, user: User, source: str) -> None:
        """Send all further requests as another user, to the same server."""
        self._context = Context(source, self._context.cluster, user)
        await self._renew()

    @property
    def has_only_a_token(self) -> bool:
        """Whether the login is sure to involve no client certificate."""
        user = self._context.user
        return not (user.client_certificate or user.client_certificate_data or user.exec)

    async def also_trust(self, authorities: str) -> None:
        """Trust these CAs beside the kubeconfig's own. With none of its own, nothing changes."""
        if (own := self.authority) and authorities not in own:
            data = base64.b64encode(f"{own}\n{authorities}".encode()).decode()
            cluster = msgspec.structs.replace(self.cluster, certificate_authority_data=data)
            self._context = Context(self._context.source, cluster, self._context.user)
            await self._renew()

    async def go_through(self, tunnel: Tunnel) -> None:
        """Send all requests through a tunnel. The certificate is still checked against the URL."""
        port = self._url.port or (443 if self._url.scheme == "https" else 80)
        self.socket = await self._closing.enter_async_context(tunnel(self._url.host, port))

    async def log_in(self) -> None:
        """Get the first credentials. A plugin that fails gets a second try."""
        try:
            await self._current()
        except PluginError:
            await asyncio.sleep(_LOGIN_PAUSE)
            await self._renew()

    async def send(
        self, method: str, path: str, fresh: bool, slow: bool, stream: bool = False, **request: Any
    ) -> httpx.Response:
        """Send one request, and once more if it is unauthorized and a new login is due.

        `fresh` avoids kept connections, which may all lead to the server that just failed. `slow`
        waits for as long as an API server may take. `stream` leaves a success's body unread.
        """
        rejected = None
        timeout = _LONG_TIMEOUT if slow or stream else _TIMEOUT
        for _ in range(2):
            if (credentials := await self._current(rejected)) is rejected:
                break
            try:
                client = self._streaming if stream else self._unpooled if fresh else self._pooled
                built = client.build_request(method, path, timeout=timeout, **request)
                response = await client.send(built, stream=stream)
                if stream and not (response.is_success or response.is_informational):
                    await response.aread()
            except httpx.TransportError as error:
                self._refuse_if_untrusted(error)
                raise
            if response.status_code != httpx.codes.UNAUTHORIZED:
                break
            rejected = credentials
        return response

    def rejection(self) -> RejectedError:
        """Return the error for credentials that the server keeps rejecting."""
        return RejectedError(
            f"The API server at {self.server} rejected the credentials in {self._context.source}. "
            "They may have expired or belong to another cluster. Get a current kubeconfig, as with "
            "`kubehop certs renew --write-kubeconfig FILE`."
        )

    async def _current(self, rejected: Credentials | None = None) -> Credentials:
        """Return the credentials to use, after a new login if they are expired or `rejected`."""
        async with self._renewing:
            now, held = asyncio.get_running_loop().time(), self._credentials
            if held and not held.expired:
                if held is not rejected or now < self._next_login:
                    return held
                self._next_login = now + _LOGIN_PAUSE
            elif self._plugin_failure and now < self._next_login:
                raise PluginError(self._plugin_failure)
            return await self._renew()

    async def _renew(self) -> Credentials:
        try:
            credentials = await obtain(self._context)
        except PluginError as error:
            self._plugin_failure = str(error)
            self._next_login = asyncio.get_running_loop().time() + _LOGIN_PAUSE
            raise
        self._pooled = self._client(credentials, kept=_CONNECTIONS)
        self._unpooled = self._client(credentials, kept=0)
        # Streams last, and must not use up the connections that renew the lock.
        self._streaming = self._client(credentials, kept=0, most=None)
        self._credentials, self._plugin_failure = credentials, ""
        return credentials

    def _client(
        self, credentials: Credentials, kept: int, most: int | None = _CONNECTIONS
    ) -> httpx.AsyncClient:
        proxy = self._context.cluster.proxy_url or environment_proxy(self._url)
        try:
            transport = httpx.AsyncHTTPTransport(
                verify=credentials.tls,
                uds=self.socket,
                proxy=None if self.socket else proxy,
                trust_env=False,
                limits=httpx.Limits(max_connections=most, max_keepalive_connections=kept),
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
        )
        self._closing.push_async_callback(client.aclose)
        return client

    def _refuse_if_untrusted(self, error: BaseException | None) -> None:
        while error and not isinstance(error, ssl.SSLCertVerificationError):
            error = error.__cause__ or error.__context__
        if isinstance(error, ssl.SSLCertVerificationError):
            if self.cluster.certificate_authority:  # A pod's file follows a rotation of the CA.
                self._credentials = None
            advice = "Check that the kubeconfig is this cluster's."
            if "expired" in error.verify_message:
                advice = "Run `kubehop certs renew`."
            raise RefusedError(
                f"The certificate of {self.server} is not trusted by {self._context.source}: "
                f"{error.verify_message.rstrip('.')}. {advice}"
            ) from None
