"""Where SSH goes for a node, as whom, and through what."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from kubehop.errors import InputError, RefusedError
from kubehop.host.ssh.config import HostOptions, SshConfig
from kubehop.host.ssh.options import BASTION_KEY, Options, is_port

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?P<host>\[.+\]|[^:]+)(?::(?P<port>.*))?")
_MAX_JUMPS = 8
_DEFAULT_KEYS = ("~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519")


@dataclass(frozen=True)
class SshRoute:
    host: str
    port: int
    user: str
    key_files: tuple[Path, ...]
    certificates: tuple[Path, ...]
    only_key_files: bool
    agent: str | None
    known_as: tuple[tuple[str, int], ...]
    """The names and ports to look up in known_hosts, best first."""
    own_known_hosts: tuple[Path, ...]
    system_known_hosts: tuple[Path, ...]
    connect_timeout: int
    proxy_command: str | None
    jump: SshRoute | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.user}@{host}:{self.port}"


def route_to_node(config: SshConfig, name: str, address: str | None, given: Options) -> SshRoute:
    """Route by the node's ssh_config entry if that says where to go, else by its address."""
    _require_plain(name, "its name")
    settings = config.settings([name], given)
    directions = settings.specific & {"hostname", "proxyjump", "proxycommand"}
    if address and not any(map(settings.get, directions)):
        return route_to_address(config, name, address, given)
    return _route(config, settings)


def route_to_address(config: SshConfig, name: str, address: str, given: Options) -> SshRoute:
    _require_plain(name, "its name")
    _require_plain(address, f"its address {address!r}")
    settings = config.settings([address, name], given)
    # `HostName %h.example.com` is for names; an entry for the address itself may redirect it.
    alone = config.settings([address], given)
    redirected = "hostname" in alone.specific or not _is_ip(address)
    settings.options["hostname"] = [alone.hostname if redirected else address]
    return _route(config, settings)


def _require_plain(text: str, what: str) -> None:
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


def _route(config: SshConfig, settings: HostOptions, depth: int = 0) -> SshRoute:
    # Of ProxyJump and ProxyCommand, the first one set wins.
    proxy = next((key for key in settings.options if key in ("proxyjump", "proxycommand")), "")
    through = settings.expand(settings.get(proxy) or "")
    alias = settings.get("hostkeyalias")
    names = [settings.hostname, *settings.names[1:]]
    timeout = settings.get("connecttimeout") or ""
    jump = _jump(config, through, depth + 1) if through and proxy == "proxyjump" else None
    if jump:
        jump = replace(jump, key_files=(*jump.key_files, *settings.paths(BASTION_KEY)))
    return SshRoute(
        host=settings.hostname,
        port=settings.port,
        user=settings.user,
        key_files=settings.paths("identityfile", *_DEFAULT_KEYS),
        certificates=settings.paths("certificatefile"),
        only_key_files=(settings.get("identitiesonly") or "").lower() in ("yes", "true"),
        agent=_agent(settings),
        known_as=((alias, 22),) if alias else tuple((n.lower(), settings.port) for n in names),
        own_known_hosts=settings.paths(
            "userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2"
        ),
        system_known_hosts=settings.paths(
            "globalknownhostsfile", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"
        ),
        connect_timeout=(int(timeout) if re.fullmatch("[0-9]{1,6}", timeout) else 0) or 20,
        proxy_command=through if through and proxy == "proxycommand" else None,
        jump=jump,
    )


def _agent(settings: HostOptions) -> str | None:
    if settings.options.get("identityagent", ["SSH_AUTH_SOCK"]) == ["SSH_AUTH_SOCK"]:
        return os.environ.get("SSH_AUTH_SOCK")
    return next(map(str, settings.paths("identityagent")), None)


def split_destination(text: str) -> tuple[str, dict[str, list[str]]] | None:
    """Split `[USER@]HOST[:PORT]` into a host and its options. Returns None if it is malformed."""
    hop = _JUMP.fullmatch(f"[{text}]" if _is_ip(text) else text)
    if not hop or not is_port(hop["port"] or "22"):
        return None
    return hop["host"].strip("[]"), {key: [hop[key]] for key in ("user", "port") if hop[key]}


def _jump(config: SshConfig, hops: str, depth: int) -> SshRoute:
    earlier, _, last = hops.rpartition(",")
    if not (hop := split_destination(last)):
        raise InputError(f"ProxyJump {hops!r} is malformed. Write each hop as [USER@]HOST[:PORT].")
    if depth > _MAX_JUMPS:
        raise InputError(
            f"ProxyJump {hops!r} leads back to itself. Set `ProxyJump none` for that host."
        )
    host, given = hop
    if earlier:
        given["proxyjump"] = [earlier]
    return _route(config, config.settings([host], given), depth)
