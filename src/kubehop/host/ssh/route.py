"""Where SSH goes for a node, as whom, and through what."""

from __future__ import annotations

import ipaddress
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kubehop.errors import InputError, RefusedError
from kubehop.host.ssh.config import SshConfig
from kubehop.host.ssh.options import BASTION_KEY, PROXIES, Options, as_arguments, home_path, is_port

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?P<host>\[.+\]|[^:]+)(?::(?P<port>.*))?")
_MAX_JUMPS = 8
_CONNECT_SECONDS = 20
_PROXY_CONNECT_SECONDS = 90  # A proxy command may have to log in first, with a second factor.
_ALIVE_SECONDS = 10
_MISSES = 3
_JUMP_MISSES = 12  # ssh counts them while it logs in too, and a second factor takes a while.
# Those that decide the way and the login. Some others of `ssh -G` cannot be given back to ssh.
_CARRIED = (
    *("user", "port", *PROXIES, "connecttimeout", "hostkeyalias", "userknownhostsfile"),
    *("globalknownhostsfile", "identityfile", "certificatefile", "identitiesonly", "identityagent"),
    *("pkcs11provider", "securitykeyprovider", "gssapiauthentication", "preferredauthentications"),
)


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
    known_hosts: Path | None
    """Where ssh records a new host key, if anywhere."""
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
        if address:
            named = self.config.specific(name, given)
            if all(named.get(keyword, ["none"]) == ["none"] for keyword in ("hostname", *PROXIES)):
                return self._by_address(name, address, given, named)
        return self._route(self.config, name, given, self.config.options(name, given))

    def to_address(self, name: str, address: str, given: Options) -> SshRoute:
        require_plain(name, "its name")
        return self._by_address(name, address, given, self.config.specific(name, given))

    def _by_address(self, name: str, address: str, given: Options, named: Options) -> SshRoute:
        """Go to the address. `named` holds the options of the entries for the name."""
        require_plain(address, f"its address {address!r}")
        options = self.config.options(address, given)
        has_entry = bool(named.keys() - {"hostname"})
        if not has_entry and options["hostname"] == [address]:
            return self._route(self.config, address, given, options, name)
        addressed = self.config.specific(address, given)
        # `HostName %h.example.com` is for names. An entry for the address itself may redirect it.
        redirected = "hostname" in addressed or not _is_ip(address)
        added = {**given, "hostname": options["hostname"] if redirected else [address]}
        if has_entry:
            added = {**added, **_carried(options, addressed, decided={*named, *given})}
        destination = name if has_entry else address
        options = self.config.options(destination, added)
        return self._route(self.config, destination, added, options, name)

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
            seconds = _PROXY_CONNECT_SECONDS if "proxycommand" in options else _CONNECT_SECONDS
            added["connecttimeout"] = [str(seconds)]
        if options["serveraliveinterval"] == ["0"]:
            added["serveraliveinterval"] = [str(_ALIVE_SECONDS)]
            added["serveralivecountmax"] = [str(_JUMP_MISSES if depth else _MISSES)]
        known_hosts, *_ = _paths(options.get("userknownhostsfile", ["none"])[0])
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
            known_hosts=None if known_hosts in ("none", os.devnull) else home_path(known_hosts),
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
        options = self.jump_config.shared_options(host, given)
        if more_keys:  # Given alone, they would take the place of ssh's default keys.
            given["identityfile"] = [*options.get("identityfile", ()), *more_keys]
            options = {**options, "identityfile": given["identityfile"]}
        return self._route(self.jump_config, host, given, options, depth=depth)


def _carried(options: Options, addressed: Options, decided: set[str]) -> Options:
    """Return what the address's entries add to the name's. ssh matches only one of the two."""
    if decided & set(PROXIES):
        decided = decided | set(PROXIES)
    carried = {
        keyword: options.get(keyword, ["none"])
        for keyword in _CARRIED
        if keyword in addressed and keyword not in decided
    }
    for keyword in carried.keys() & {"userknownhostsfile", "globalknownhostsfile"}:
        carried[keyword] = [" ".join(f'"{path}"' for path in _paths(carried[keyword][0]))]
    return carried


def _paths(joined: str) -> list[str]:
    """Split the paths that `ssh -G` has joined with spaces. They may have spaces too."""
    return re.split(r" (?=[/~])", joined)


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
