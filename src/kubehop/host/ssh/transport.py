"""The `Transport` that uses SSH for every node except the one that kubehop runs on."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from kubehop.errors import InputError, KubehopError
from kubehop.host.inventory.reader import read_inventory
from kubehop.host.login.local_host import LocalHost
from kubehop.host.login.sudo import SudoPassword
from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.dial import Connection, Dialer, SharedConnection
from kubehop.host.ssh.host import SshHost
from kubehop.host.ssh.options import Options
from kubehop.host.ssh.route import (
    SshRoute,
    route_to_address,
    route_to_node,
    split_destination,
)
from kubehop.host.ssh.tunnel import forwarded
from kubehop.host.transport import Host, last_lines

_DIRECTIONS = {"hostname", "proxyjump", "proxycommand"}


@dataclass(frozen=True)
class SshOptions:
    config: Path | None = None
    user: str | None = None
    inventory: Path | None = None
    accept_new_host_keys: bool = False
    sudo_password: str | None = field(default=None, repr=False)
    local_node: str | None = None


class SshTransport:
    """Reads the operator's files at once, and connects to each node when it is first used."""

    works_without_api = True

    def __init__(self, options: SshOptions) -> None:
        self._user = options.user
        self._config = SshConfig(options.config)
        self._inventory = read_inventory(options.inventory) if options.inventory else None
        self._dialer = Dialer(options.accept_new_host_keys)
        self._password = SudoPassword(options.sudo_password) if options.sudo_password else None
        self.local_node = local = options.local_node
        self._hosts: dict[str, Host] = {local: LocalHost(local, self._password)} if local else {}
        self._lines: list[SharedConnection] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for line in self._lines:
            await line.cancel()
        await self._dialer.close()

    def host(self, name: str, address: str | None) -> Host:
        if name not in self._hosts:
            self._lines.append(SharedConnection(lambda: self._dial(name, address, {})))
            self._hosts[name] = SshHost(name, self._lines[-1], self._password)
        return self._hosts[name]

    def tunnel(self, destination: str, host: str, port: int) -> AbstractAsyncContextManager[str]:
        """Open a Unix socket that leads to that port, by way of `[USER@]HOST[:PORT]`."""
        if not (parts := split_destination(destination)):
            raise InputError(
                f"--api-tunnel {destination!r} is malformed. Write it as [USER@]HOST[:PORT]."
            )
        name, given = parts
        self._lines.append(SharedConnection(lambda: self._dial(name, None, given)))
        return forwarded(self._lines[-1], name, host, port)

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        """Return the nodes that the inventory lacks, and its hosts that are no node."""
        return self._inventory.unmatched(nodes) if self._inventory else ([], [])

    async def _dial(self, name: str, address: str | None, first: Options) -> Connection:
        try:
            return await self._dialer.dial(
                await asyncio.to_thread(self._route, name, address, first)
            )
        except KubehopError as error:
            raise type(error)(f"{last_lines(name, 1)}: {error}") from None

    def _route(self, name: str, address: str | None, first: Options) -> SshRoute:
        listed = self._inventory.find(name, address) if self._inventory else None
        given = dict(listed.options) if listed else self._for_unlisted(name, address)
        if self._user:
            given["user"] = [self._user]
        given |= first
        if listed and listed.address:
            return route_to_address(self._config, name, listed.address, given)
        return route_to_node(self._config, name, address, given)

    def _for_unlisted(self, name: str, address: str | None) -> dict[str, list[str]]:
        """Give a node that the inventory lacks the options that all its hosts share.

        What ssh_config sets for that node comes first.
        """
        if not self._inventory or not address:
            return {}
        decided = set(self._config.settings([name, address], {}).options)
        if decided & _DIRECTIONS:
            decided |= _DIRECTIONS
        return {key: words for key, words in self._inventory.shared.items() if key not in decided}
