"""The hosts that an inventory lists, whatever its format, and how they match Nodes."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kubehop.errors import InputError
from kubehop.host.inventory.ansible.documents import PASS_THE_LIST
from kubehop.host.ssh.options import BASTION_KEY, Options, home_path, is_port
from kubehop.model.text import listed

_NAMED = 3


@dataclass(frozen=True)
class ListedHost:
    name: str
    address: str | None
    """Where to connect, if the inventory says."""
    aliases: frozenset[str]
    """Every name and address by which the cluster may know it."""
    options: Mapping[str, list[str]]
    """Its ssh_config options, by lower-case keyword.

    A user, port, key file or jump host is a plain value. Any other is as in `-o KEYWORD=VALUE`.
    """
    ssh_config: Path | None = None
    """The file that `-F` names in its SSH arguments."""
    vaults: Sequence[Path] = ()
    """The encrypted files that kubehop passed over, and that may change the login."""


@dataclass(frozen=True)
class Inventory:
    hosts: list[ListedHost]

    @cached_property
    def _index(self) -> dict[tuple[str, str | None], set[int]]:
        index: dict[tuple[str, str | None], set[int]] = defaultdict(set)
        for number, host in enumerate(self.hosts):
            index["name", host.name.lower()].add(number)
            index["written", host.name].add(number)
            index["short", _short(host.name)].add(number)
            for alias in host.aliases:
                index["alias", alias].add(number)
        return index

    @cached_property
    def shared(self) -> dict[str, list[str]]:
        """The options that all hosts have alike."""
        first, *others = self.hosts
        alike = (k for k, v in first.options.items() if all(o.options.get(k) == v for o in others))
        return {keyword: first.options[keyword] for keyword in alike}

    @cached_property
    def shared_ssh_config(self) -> Path | None:
        """The file that `-F` names, if it is the same for all hosts."""
        files = {host.ssh_config for host in self.hosts}
        return files.pop() if len(files) == 1 else None

    def find(self, name: str, address: str | None) -> ListedHost | None:
        """Find a node's host by name, else by address, else by a short name that only one has."""
        index = self._index
        for candidates in (
            index["name", name],
            index["alias", name] | index["alias", address],
            index["written", _short(name)] | index["short", name],
        ):
            if len(candidates) == 1:
                return self.hosts[min(candidates)]
        return None

    def doubt(self, name: str, address: str | None) -> str | None:
        """Say which vaults may hold the right login for a node, if any."""
        # A node may match no host just because that host's address is in a vault.
        hosts = [found] if (found := self.find(name, address)) else self.hosts
        vaults = list(dict.fromkeys(str(vault) for host in hosts for vault in host.vaults))
        if not vaults:
            return None
        return (
            f"kubehop opens no vault, and the login may be set in {listed(vaults, _NAMED)}. "
            f"{PASS_THE_LIST}"
        )

    def unmatched(self, nodes: Mapping[str, str | None]) -> tuple[list[str], list[str]]:
        host_of = {name: self.find(name, address) for name, address in nodes.items()}
        used = {host.name for host in host_of.values() if host}
        return (
            sorted(name for name, host in host_of.items() if not host),
            sorted(host.name for host in self.hosts if host.name not in used),
        )


def listed_host(
    inventory: Path,
    name: str,
    address: str | None,
    other_addresses: Iterable[str],
    options: Options,
    ssh_config: str | None = None,
) -> ListedHost:
    """Check what the inventory says of a host, and find the files that it names."""
    place = f"{inventory}, host {name!r}"
    for port in options.get("port", []):
        if not is_port(port):
            raise InputError(f"{place}: {port!r} is not a port. Use 1 to 65535.")
    written = {"the address": [address or ""], "-F": [ssh_config or ""], **options}
    for what, values in written.items():
        if not all(value.replace("\t", " ").isprintable() for value in values):
            raise InputError(f"{place}: {what} holds a character that is not printable. Remove it.")
        try:
            os.fsencode("".join(values))
        except UnicodeEncodeError:
            raise InputError(
                f"{place}: {what} holds a character that this locale lacks. Set LC_ALL=C.UTF-8."
            ) from None
    found = dict(options)
    for keyword in found.keys() & {"identityfile", BASTION_KEY}:
        found[keyword] = [_locate(file, inventory) for file in found[keyword]]
    aliases = frozenset(alias.lower() for alias in (name, address, *other_addresses) if alias)
    config = home_path(_locate(ssh_config, inventory)) if ssh_config else None
    return ListedHost(name, address, aliases, found, config)


def jump_host(user: str | None, host: str, port: str | None) -> str:
    """Write a host as `ProxyJump` takes it."""
    login = f"{user}@" if user else ""
    return login + (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _locate(file: str, inventory: Path) -> str:
    """Find a relative file. Ansible looks where it is run, which is often by the inventory."""
    if not os.access(home_path(file), os.F_OK):
        for beside in (inventory / file, inventory.parent / file):
            if os.access(beside, os.F_OK):
                return str(beside)
    return file


def _short(name: str) -> str:
    return name if name.replace(".", "").isdecimal() else name.partition(".")[0]
