"""Log in to hosts: check their keys, share bastions, and do not crowd any sshd."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from kubehop.errors import KubehopError
from kubehop.host.ssh.failures import UnknownHostKeyError, explain_login, require_recorded_key
from kubehop.host.ssh.master import Master
from kubehop.host.ssh.pool import SharedConnection
from kubehop.host.ssh.route import SshRoute
from kubehop.host.ssh.scratch import Scratch

_STARTUPS = 8  # By default sshd starts to drop connections when 10 have not yet logged in.
_HANDSHAKES = 32  # More at once would only spend each other's time limit.
_LOGIN_SECONDS = 150  # A person may have to answer. By default sshd waits for 120 s.
_STRICT, _ACCEPT_NEW = "-oStrictHostKeyChecking=yes", "-oStrictHostKeyChecking=accept-new"


class Dialer:
    """Opens SSH connections, and closes all of them at the end."""

    def __init__(self, scratch: Scratch, accept_new_host_keys: bool) -> None:
        self._scratch, self._accept_new = scratch, accept_new_host_keys
        self._bastions: dict[SshRoute, SharedConnection] = {}
        self._masters: list[Master] = []
        self._key_aliases: dict[SshRoute, str] = {}
        self._handshakes = asyncio.Semaphore(_HANDSHAKES)
        self._startups: dict[object, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_STARTUPS)
        )

    async def dial(self, route: SshRoute) -> Master:
        bastion = await self._bastion(route.jump) if route.jump else None
        # Proxy commands most likely all log in to one bastion.
        server = "proxy" if route.has_proxy_command else (route.host, route.port)
        async with self._startups[server], self._handshakes:
            return await self._log_in_by_any_name(route, bastion)

    async def close(self) -> None:
        for line in self._bastions.values():
            await line.cancel()
        for master in reversed(self._masters):
            master.close()
        await asyncio.gather(*(master.wait_closed() for master in self._masters))

    async def _bastion(self, route: SshRoute) -> Master:
        try:
            return await self._bastions.setdefault(
                route, SharedConnection(lambda: self.dial(route))
            ).get()
        except KubehopError as error:
            raise type(error)(f"at the bastion, {error}") from None

    async def _log_in_by_any_name(self, route: SshRoute, bastion: Master | None) -> Master:
        """Look the host key up under the destination, and then under the node's name."""
        if alias := self._key_aliases.get(route):
            return await self._log_in(route, bastion, _STRICT, f"-oHostKeyAlias={alias}")
        try:
            return await self._log_in(route, bastion, _STRICT)
        except UnknownHostKeyError:
            for alias in route.key_aliases:
                with suppress(UnknownHostKeyError):
                    master = await self._log_in(route, bastion, _STRICT, f"-oHostKeyAlias={alias}")
                    self._key_aliases[route] = alias
                    return master
            if not self._accept_new:
                raise
        if route.known_hosts:
            _end_last_line(route.known_hosts)
        return await self._log_in(route, bastion, _ACCEPT_NEW)

    async def _log_in(self, route: SshRoute, bastion: Master | None, *first: str) -> Master:
        if bastion:
            first += (f"-oProxyCommand={bastion.proxy_command()}", "-oProxyUseFdpass=no")
        if not route.known_hosts:  # A key that is accepted as new must hold for the whole run.
            first += (f"-oUserKnownHostsFile={self._scratch.folder / 'known_hosts'}",)
        master = await Master.start(self._scratch, (*first, *route.arguments), route.destination)
        self._masters = [*(each for each in self._masters if not each.is_gone), master]
        try:
            with suppress(TimeoutError):
                if await asyncio.wait_for(master.logs_in(), _LOGIN_SECONDS):
                    require_recorded_key(master)
                    return master
            raise explain_login(master, route, bastion)
        except BaseException:
            master.close()
            raise


def _end_last_line(file: Path) -> None:
    """Add a missing line break. An older ssh would join the new key to that line, and spoil it."""
    with suppress(OSError), file.open("r+b") as known:
        known.seek(-1, os.SEEK_END)
        if known.read() != b"\n":
            known.write(b"\n")
