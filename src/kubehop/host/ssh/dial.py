"""Opening SSH connections: logging in, sharing bastions, and saying why it failed."""

import asyncio
import os
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import asyncssh

from kubehop.errors import KubehopError, RefusedError, UnreachableError
from kubehop.host.ssh.host_keys import HostKeyCheck, KnownHosts
from kubehop.host.ssh.route import SshRoute
from kubehop.host.transport import last_lines

Connection = asyncssh.SSHClientConnection

_STARTUPS = 8  # By default sshd starts to drop connections when 10 have not yet logged in.
_HANDSHAKES = 32  # More at once would only spend each other's time limit.
_PLAIN_HOST_KEYS = "ssh-ed25519,ecdsa-sha2-nistp*,rsa-sha2-512,rsa-sha2-256,ssh-rsa"


class SharedConnection:
    """A connection that opens on first use and again once lost. Callers share each attempt."""

    def __init__(self, open_: Callable[[], Awaitable[Connection]]) -> None:
        self._open = open_
        self._attempt: asyncio.Future[Connection] | None = None

    @property
    def current(self) -> Connection | None:
        attempt = self._attempt
        if not attempt or not attempt.done() or attempt.cancelled() or attempt.exception():
            return None
        return None if attempt.result().is_closed() else attempt.result()

    async def get(self) -> Connection:
        if not self._attempt or (self._attempt.done() and not self.current):
            self._attempt = asyncio.ensure_future(self._open())
        return await asyncio.shield(self._attempt)

    def retire(self, connection: Connection) -> None:
        """Hand this connection out no more."""
        if connection is self.current:
            self._attempt = None

    async def cancel(self) -> None:
        if self._attempt:
            self._attempt.cancel()
            await asyncio.gather(self._attempt, return_exceptions=True)


class Dialer:
    """Opens SSH connections, and closes all of them at the end."""

    def __init__(self, accept_new_host_keys: bool) -> None:
        self._accept_new = accept_new_host_keys
        self._known_hosts = KnownHosts()
        self._bastions: dict[SshRoute, SharedConnection] = {}
        self._connections: list[Connection] = []
        self._handshakes = asyncio.Semaphore(_HANDSHAKES)
        self._startups: dict[object, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_STARTUPS)
        )

    async def dial(self, route: SshRoute) -> Connection:
        tunnel = await self._bastion(route.jump) if route.jump else None
        # Proxy commands most likely all log in to one bastion.
        server = "proxy" if route.proxy_command else (route.host, route.port)
        async with self._startups[server], self._handshakes:
            check = HostKeyCheck(route, self._known_hosts.of(route), self._accept_new)
            try:
                connection = await _connect(route, tunnel, check)
            except (asyncssh.Error, OSError) as error:
                raise _explain(error, route, check) from None
        self._connections = [*(c for c in self._connections if not c.is_closed()), connection]
        check.remember()
        return connection

    async def close(self) -> None:
        for line in self._bastions.values():
            await line.cancel()
        for connection in reversed(self._connections):
            connection.close()
        await asyncio.gather(*(connection.wait_closed() for connection in self._connections))

    async def _bastion(self, route: SshRoute) -> Connection:
        try:
            return await self._bastions.setdefault(
                route, SharedConnection(lambda: self.dial(route))
            ).get()
        except KubehopError as error:
            raise type(error)(f"at the bastion, {error}") from None


async def _connect(route: SshRoute, tunnel: Connection | None, check: HostKeyCheck) -> Connection:
    # asyncssh reads a proxy's stderr as part of the protocol, and hangs up when it is closed.
    # So the command is kept off it, and the shell stays to hold it open.
    proxy = route.proxy_command and ["sh", "-c", f"({route.proxy_command}\n) 2>/dev/null; exit"]
    return await asyncssh.connect(
        route.host,
        route.port,
        config=None,
        tunnel=tunnel,
        proxy_command=proxy,
        username=route.user,
        client_factory=lambda: check,
        known_hosts=check.trusted,
        host_key_alias=check.name,
        server_host_key_algs=_host_key_algorithms(check),
        x509_trusted_certs=None,
        connect_timeout=route.connect_timeout,
        keepalive_interval=10,
        keepalive_count_max=3,
        **await asyncio.to_thread(_identities, route),
    )


def _host_key_algorithms(check: HostKeyCheck) -> str:
    """List the known key types first, then the rest.

    With only the known types, a host that has another type would hang up without a reason.
    """
    keys, authorities, _ = check.trusted
    certified = ["*-cert-v01@openssh.com"] if authorities else []
    known = [name.decode() for key in keys for name in key.sig_algorithms]
    return ",".join([*certified, *known, _PLAIN_HOST_KEYS])


def _identities(route: SshRoute) -> dict[str, Any]:
    """Load the route's keys. A locked key, or one with only a public half, is left to the agent."""
    private: list[asyncssh.SSHKeyPair] = []
    public: list[asyncssh.SSHKey] = []
    certificates = [str(file) for file in route.certificates if file.is_file()]
    for file in route.key_files:
        with suppress(OSError, ValueError):
            private += asyncssh.load_keypairs([str(file)], certlist=certificates)
        for half in (file, Path(f"{file}.pub")):
            with suppress(OSError, ValueError):
                public.append(asyncssh.read_public_key(half))
    return {
        "client_keys": private,
        "agent_path": None if route.only_key_files and not public else route.agent,
        "agent_identities": public if route.only_key_files else None,
    }


def _explain(error: asyncssh.Error | OSError, route: SshRoute, check: HostKeyCheck) -> RefusedError:
    reason = describe(error)
    if isinstance(error, asyncssh.HostKeyNotVerifiable) or "server host key" in reason:
        return RefusedError(check.objection(reason))
    if isinstance(error, asyncssh.PermissionDenied) or "authentication failures" in reason:
        keys = ", ".join(str(file) for file in route.key_files if os.access(file, os.R_OK))
        return RefusedError(
            f"authentication as {route} was refused (key files: {keys or 'none found'}; "
            f"agent: {'yes' if route.agent else 'none'}). Check --ssh-user and IdentityFile, "
            "and load a key that has a passphrase with ssh-add."
        )
    proxied = " through its ProxyCommand" if route.proxy_command else ""
    way = f" through {route.jump}" if route.jump else proxied
    return UnreachableError(
        f"cannot reach {route}{way}: {reason}. Check that the machine is up and that ssh reaches "
        "it. Give another address or a ProxyJump in ssh_config."
    )


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, socket.gaierror):
        return "the name does not resolve"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return last_lines(str(error), 1) or "the connection was closed"
