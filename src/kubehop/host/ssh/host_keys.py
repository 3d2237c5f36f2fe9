"""Host keys: what known_hosts says of a route, and what to tell the operator when it disagrees."""

from contextlib import suppress
from pathlib import Path

import asyncssh

from kubehop.errors import RefusedError
from kubehop.host.ssh.route import SshRoute
from kubehop.yamlio import read_text


class KnownHosts:
    """The known_hosts files. Each set of files is read once."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[Path, ...], asyncssh.SSHKnownHosts] = {}

    def of(self, route: SshRoute) -> asyncssh.SSHKnownHosts:
        files = route.own_known_hosts + route.system_known_hosts
        if files not in self._loaded:
            entries = asyncssh.SSHKnownHosts()
            for file in filter(Path.is_file, files):
                for line in read_text(file, allow_nul=True).splitlines():
                    with suppress(ValueError):  # OpenSSH skips a damaged line too.
                        entries.load(line)
            self._loaded[files] = entries
        return self._loaded[files]


class HostKeyCheck(asyncssh.SSHClient):
    """The check for one connection. asyncssh calls back for a key that is not among `trusted`."""

    def __init__(self, route: SshRoute, entries: asyncssh.SSHKnownHosts, accept_new: bool) -> None:
        self._route, self._entries, self._accept_new = route, entries, accept_new
        self._offered: asyncssh.SSHKey | None = None
        keys_by_name = {(name, port): self._find(name, port) for name, port in route.known_as}
        best = next(
            (key for key, lists in keys_by_name.items() if any(lists[:2])), route.known_as[0]
        )
        self.name, port = best
        self.trusted = keys_by_name[best]
        self.known = any(self.trusted[:2])
        self._pattern = self.name if port == 22 else f"[{self.name}]:{port}"

    def _find(self, name: str, port: int) -> tuple[list[asyncssh.SSHKey], ...]:
        """Return the host keys, certificate authorities and revoked keys for that name."""
        keys, authorities, revoked, *_ = self._entries.match(name, "", None if port == 22 else port)
        return list(keys), list(authorities), list(revoked)

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self._offered = key
        return self._accept_new and not self.known

    def remember(self) -> None:
        """Record a key that was accepted as new, now that the host has proved that it holds it."""
        if not self._offered:
            return
        line = f"{self._pattern} {self._offered.export_public_key().decode()}"
        self._entries.load(line)
        for file in self._route.own_known_hosts[:1]:
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                unended = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
                with file.open("a") as output:
                    output.write("\n" + line if unended else line)
            except OSError as error:
                raise RefusedError(
                    f"Cannot record a new host key in {file}: {error.strerror}. "
                    "Make it writable, or set UserKnownHostsFile."
                ) from None

    def objection(self, reason: str) -> str:
        file = next(iter(self._route.own_known_hosts), "known_hosts")
        if not self._offered:
            return (
                f"the host key of {self._pattern} was rejected ({reason}). "
                f"Check the host, and its entry in {file}."
            )
        key = f"{self._offered.get_algorithm()} {self._offered.get_fingerprint()}"
        if self.known:
            return (
                f"the host key of {self._pattern} has changed, to {key}. Someone may be "
                "intercepting the connection. If the machine was rebuilt, remove the old key: "
                f"ssh-keygen -R '{self._pattern}' -f {file}"
            )
        return (
            f"the host key of {self._pattern} is unknown ({key}). Check it and add it to {file}, "
            "or pass --accept-new-host-keys."
        )
