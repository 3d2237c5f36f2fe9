"""The `Transport` that uses SSH for every node except the one that kubehop runs on."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from kubehop.errors import InputError, KubehopError, UnreachableError
from kubehop.host.inventory.reader import read_inventory
from kubehop.host.login.local_host import LocalHost
from kubehop.host.login.shell_host import describe
from kubehop.host.login.sudo import SudoPassword
from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.dial import Dialer
from kubehop.host.ssh.host import SshHost
from kubehop.host.ssh.master import Master
from kubehop.host.ssh.options import BASTION_KEY, PROXIES, Options
from kubehop.host.ssh.pool import Pool, SharedConnection
from kubehop.host.ssh.route import Router, SshRoute, split_destination
from kubehop.host.ssh.scratch import Scratch
from kubehop.host.ssh.tunnel import forwarded
from kubehop.host.transport import Host, last_lines


@dataclass(frozen=True)
class SshOptions:
    config: Path | None = None
    user: str | None = None
    inventory: Path | None = None
    accept_new_host_keys: bool = False
    sudo_password: str | None = field(default=None, repr=False)
    local_node: str | None = None


class SshTransport:
    """Reads the operator's files on entry, and connects to each node when it is first used."""

    works_without_api = True

    def __init__(self, options: SshOptions) -> None:
        self._options = options
        self._inventory = read_inventory(options.inventory) if options.inventory else None
        self._password = SudoPassword(options.sudo_password) if options.sudo_password else None
        self.local_node = local = options.local_node
        self._local = LocalHost(local, self._password) if local else None
        self._hosts: dict[tuple[str, str | None], Host] = {}
        self._lines: list[SharedConnection] = []
        self._pool = Pool()
        self._configs: dict[Path | None, SshConfig] = {}

    async def __aenter__(self) -> Self:
        self._scratch = Scratch()
        self._dialer = Dialer(self._scratch, self._options.accept_new_host_keys)
        try:
            for host in self._inventory.hosts if self._inventory else ():
                self._config(host.ssh_config)
            self._config(None)
        except BaseException:
            self._scratch.remove()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            for line in self._lines:
                await line.cancel()
            await self._dialer.close()
        finally:
            self._scratch.remove()

    def host(self, name: str, address: str | None) -> Host:
        if self._local and name == self.local_node:
            return self._local
        if (name, address) not in self._hosts:
            line = self._line(name, address, {})
            self._hosts[name, address] = SshHost(name, line, self._pool, self._password)
        return self._hosts[name, address]

    def tunnel(self, destination: str, host: str, port: int) -> AbstractAsyncContextManager[str]:
        """Open a Unix socket that leads to that port, by way of `[USER@]HOST[:PORT]`."""
        if not (parts := split_destination(destination)):
            raise InputError(
                f"--api-tunnel {destination!r} is malformed. Write it as [USER@]HOST[:PORT]."
            )
        name, given = parts
        return forwarded(self._line(name, None, given), name, host, port, self._scratch.new_path())

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        """Return the nodes that the inventory lacks, and its hosts that are no node."""
        return self._inventory.unmatched(nodes) if self._inventory else ([], [])

    def listed(self) -> list[tuple[str, str | None]]:
        hosts = self._inventory.hosts if self._inventory else ()
        return [(host.name, host.address) for host in hosts]

    async def why_unusable(self) -> str:
        return ""

    def route(self, name: str, address: str | None, first: Options) -> SshRoute:
        """Decide how to reach a node. `first` outranks every other source of options."""
        given = {"user": [self._options.user]} if self._options.user else {}
        given |= first
        if not self._inventory or not (listed := self._inventory.find(name, address)):
            return self._route_to_unlisted(name, address, given)
        config = self._config(listed.ssh_config)
        router, given = Router(config, config), {**listed.options, **given}
        if listed.address:
            return router.to_address(name, listed.address, given)
        return router.to_node(name, address, given)

    def _route_to_unlisted(self, name: str, address: str | None, given: Options) -> SshRoute:
        """Give a node that the inventory lacks what all its hosts share, after ssh_config."""
        file = self._inventory.shared_ssh_config if self._inventory else None
        config = self._config(file)
        route = Router(config, config).to_node(name, address, given)
        if not self._inventory or not address or not (shared := dict(self._inventory.shared)):
            return route
        if route.host != address:  # ssh_config knows the way.
            shared = {k: v for k, v in shared.items() if k not in PROXIES}
        given = {BASTION_KEY: shared.get(BASTION_KEY, []), **given}
        return Router(config.with_defaults(shared), config).to_node(name, address, given)

    def _config(self, listed: Path | None) -> SshConfig:
        """Return the ssh_config. That of --ssh-config outranks the one that an inventory lists."""
        file = self._options.config or listed
        if file not in self._configs:
            self._configs[file] = SshConfig.read(file, self._scratch)
        return self._configs[file]

    def _line(self, name: str, address: str | None, first: Options) -> SharedConnection:
        route: SshRoute | None = None

        async def dial() -> Master:
            nonlocal route
            try:
                route = route or await asyncio.to_thread(self.route, name, address, first)
                return await self._dialer.dial(route)
            except KubehopError as error:
                said = f"{last_lines(name, 1)}: {error}"
                doubt = self._inventory.doubt(name, address) if self._inventory else None
                raise type(error)(f"{said}\n{doubt}" if doubt else said) from None
            except OSError as error:
                raise UnreachableError(
                    f"{last_lines(name, 1)}: ssh could not be started: {describe(error)}. "
                    "Check this machine's disk and `ulimit`."
                ) from None

        self._lines.append(SharedConnection(dial))
        return self._lines[-1]
