"""Where SSH goes for a node, as whom, and through what."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from kubehop.errors import InputError, RefusedError
from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.options import BASTION_KEY, PROXIES, Options, as_arguments, home_path, is_port

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?P<host>\[.+\]|[^:]+)(?::(?P<port>.*))?")
_MAX_JUMPS = 8
_CONNECT_SECONDS = 20


@dataclass(frozen=True)
class SshRoute:
    destination: str
    """What ssh is given as the host."""
    arguments: tuple[str, ...]
    """ssh's options: the file, and what overrides it."""
    host: str
    port: int
    user: str
    key_files: tuple[str, ...]
    known_hosts: Path
    """Where ssh records a new host key."""
    key_aliases: tuple[str, ...]
    """More names under which known_hosts may have the host's key."""
    has_proxy_command: bool
    jump: SshRoute | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.user}@{host}:{self.port}"


@dataclass(frozen=True)
class Router:
    config: SshConfig
    jump_config: SshConfig
    """For jump hosts, which get none of the defaults that `config` may have for nodes."""

    def to_node(self, name: str, address: str | None, given: Options) -> SshRoute:
        """Route by the node's ssh_config entry if that says where to go, else by its address."""
        require_plain(name, "its name")
        options = self.config.options(name, given)
        if not address:
            return self._route(self.config, name, given, options)
        named = self.config.specific(name, options, given)
        if any(named.get(keyword, ["none"]) != ["none"] for keyword in ("hostname", *PROXIES)):
            return self._route(self.config, name, given, options)
        return self._by_address(name, address, given, named)

    def to_address(self, name: str, address: str, given: Options) -> SshRoute:
        require_plain(name, "its name")
        named = self.config.specific(name, self.config.options(name, given), given)
        return self._by_address(name, address, given, named)

    def _by_address(self, name: str, address: str, given: Options, named: Options) -> SshRoute:
        """Go to the address, with the options of the entries for the name on top."""
        require_plain(address, f"its address {address!r}")
        added = {key: values for key, values in named.items() if key not in ("hostname", *given)}
        options = self.config.options(address, {**given, **added})
        # `HostName %h.example.com` is for names. An entry for the address itself may redirect it.
        if _is_ip(address) and options["hostname"] != [address]:
            alone = self.config.options(address, given)
            if "hostname" not in self.config.specific(address, alone, given):
                added["hostname"] = [address]
                options = {**options, "hostname": [address]}
        return self._route(self.config, address, {**given, **added}, options, name)

    def _route(
        self,
        config: SshConfig,
        destination: str,
        given: Options,
        options: Options,
        node: str | None = None,
        depth: int = 0,
    ) -> SshRoute:
        [host], [port], [user] = (options[keyword] for keyword in ("hostname", "port", "user"))
        added = dict(given)
        if options.get("connecttimeout", ["none"]) in (["none"], ["0"]):
            added["connecttimeout"] = [str(_CONNECT_SECONDS)]
        if options.get("forkafterauthentication") == ["yes"]:  # Before 8.7, ssh lacks the keyword.
            added["forkafterauthentication"] = ["no"]
        jump = None
        if "proxyjump" in options:
            tokens = {"h": host, "n": destination, "p": port, "r": user, "%": "%"}
            hops = re.sub("%(.)", lambda use: tokens.get(use[1], use[0]), options["proxyjump"][0])
            jump = self._jump(hops, given.get(BASTION_KEY, []), depth + 1)
            added.pop("proxyjump", None)
        aliases = [] if not node or "hostkeyalias" in options else [node, f"[{node}]:{port}"]
        return SshRoute(
            destination,
            (*config.arguments, *as_arguments(added)),
            host,
            int(port),
            user,
            key_files=tuple(options.get("identityfile", ())),
            known_hosts=_first_file(options.get("userknownhostsfile", ["none"])[0]),
            key_aliases=tuple(aliases[:1] if port == "22" else aliases),
            has_proxy_command="proxycommand" in options,
            jump=jump,
        )

    def _jump(self, hops: str, more_keys: list[str], depth: int) -> SshRoute:
        earlier, _, last = hops.rpartition(",")
        if not (hop := split_destination(last)):
            raise InputError(
                f"ProxyJump {hops!r} is malformed. Write each hop as [USER@]HOST[:PORT]."
            )
        if depth > _MAX_JUMPS:
            raise InputError(
                f"ProxyJump {hops!r} leads back to itself. Set `ProxyJump none` for that host."
            )
        host, given = hop
        if earlier:
            given["proxyjump"] = [earlier]
        options = self.jump_config.options(host, given)
        if more_keys:  # Given alone, they would take the place of ssh's default keys.
            given["identityfile"] = [*options.get("identityfile", ()), *more_keys]
            options = {**options, "identityfile": given["identityfile"]}
        return self._route(self.jump_config, host, given, options, depth=depth)


def _first_file(paths: str) -> Path:
    """Return the first of the paths that ssh has joined with spaces. It may have spaces too."""
    starts = [home_path(start) for start in accumulate(paths.split(" "), "{} {}".format)]
    return next(filter(os.path.isfile, starts), starts[0])


def require_plain(text: str, what: str) -> None:
    """Refuse an odd name or address. They come from the cluster, and end up in ProxyCommand."""
    if not (_NAME.fullmatch(text) or _is_ip(text)):
        raise RefusedError(
            f"{what} is neither a host name nor an IP address, so SSH was not tried. "
            "Find out what set it, and correct it."
        )


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text  # An IPv6 zone may hold any text.


def split_destination(text: str) -> tuple[str, dict[str, list[str]]] | None:
    """Split `[USER@]HOST[:PORT]` into a host and its options. Returns None if it is malformed."""
    hop = _JUMP.fullmatch(f"[{text}]" if _is_ip(text) else text)
    if not hop or not is_port(hop["port"] or "22"):
        return None
    return hop["host"].strip("[]"), {key: [hop[key]] for key in ("user", "port") if hop[key]}
